"""The equations of each simulated body."""
