"""Statistical building blocks that know nothing of files, models or pages."""
