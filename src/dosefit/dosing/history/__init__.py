"""What the record shows, without a model: readings, lows, injections and the regimen."""
