"""Predictions and settings, with lazy results. This layer alone owns the splits."""
