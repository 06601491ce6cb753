"""The Models page: the list, one model, one audit with its reviews, and the form that saves an audit."""

from calibkit.dashboard.saved.saving import save_form

__all__ = ["save_form"]
