"""The fitted map and thresholds: what production applies, and what the audit measures."""
