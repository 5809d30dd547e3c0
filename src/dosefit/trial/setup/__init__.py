"""What a trial is: its scenario, how that is loaded, and who takes part."""
