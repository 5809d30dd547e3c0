"""What a trial found: for each person, then over people."""
