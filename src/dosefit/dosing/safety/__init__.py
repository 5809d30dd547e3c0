"""The policy that bounds each dose, its limits, and the alerts."""
