"""One dated file: its periods, the point where it changed, and a replay of its repairs."""
