"""What each page says. The dashboard, the report and the terminal all render these, so they cannot disagree."""
