"""Several people at once: from paths to results, their summary table, and saved results."""
