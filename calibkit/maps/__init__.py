"""Post-hoc calibration maps: one file each, listed in `registry`."""
