"""Streamlit state, controls and the section renderer. Nothing else in the package imports Streamlit."""
