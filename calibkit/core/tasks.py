"""The kinds of prediction."""

TASKS = ("binary", "multiclass", "top-label", "multilabel", "regression")
