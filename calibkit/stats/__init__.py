"""Statistical building blocks that know nothing of files, models or pages.

SciPy is imported as a whole, which loads each of its parts on first use. Loading them all takes over half a second.
"""
