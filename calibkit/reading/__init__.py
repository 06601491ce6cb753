"""From a file to validated `Predictions`: read a table, give its columns roles, check every row."""
