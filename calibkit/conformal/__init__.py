"""Conformal prediction: scores, thresholds, sets and intervals, coverage, risk, shift and outliers."""
