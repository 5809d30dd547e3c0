"""Insulins, and the prediction models with their priors."""
