"""Methods that need the model itself, as scikit-learn estimators."""

from calibkit.estimators.calibration_aware import CalibrationAwareClassifier
from calibkit.estimators.cross_conformal import CrossConformalClassifier, CrossConformalRegressor
from calibkit.estimators.out_of_fold import out_of_fold

__all__ = ["CalibrationAwareClassifier", "CrossConformalClassifier", "CrossConformalRegressor", "out_of_fold"]
