"""A result goes in and a plotly figure comes out. Nothing here fits or resamples."""
