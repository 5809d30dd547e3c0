"""What every layer shares: errors, the shape of a result, safe writing, and declared limits."""
