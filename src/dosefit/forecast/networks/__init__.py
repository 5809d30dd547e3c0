"""The statistical layer: what the networks see, what they give, and how they learn."""
