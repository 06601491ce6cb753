"""Sections, one for each of a reader's questions, and their HTML and terminal renderers."""
