"""Uploads, saved audits and reviews: one SQLite file, and data files under their hash."""
