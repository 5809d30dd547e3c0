"""Nightscout's exports, and its live sites."""
