"""How far probabilities are from what happened: errors, curves, scores and subgroups."""
