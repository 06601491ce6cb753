"""The fit shared by the vector and matrix maps: softmax regression on log p, shrunk toward temperature scaling."""

import numpy as np
import scipy

from calibkit.maps.base import Weight, floored_log
from calibkit.maps.temperature import Temperature
from calibkit.stats.arrays import Array, FloatArray, blocks


def fit_linear(proba: FloatArray, y: Array, weight: Weight, full: bool) -> tuple[FloatArray, FloatArray, float]:
    """Weights (a matrix if `full`, else its diagonal), biases, and the floor under the logarithm.

    The penalty is a Gaussian prior in units of logits: about 1 for a class's own scale and bias, and about
    1 for all other classes' influence together. Its weight does not grow with the rows, so data outvotes it.
    """
    rows, classes = proba.shape
    evidence = rows if weight is None else float(weight.sum())
    start = Temperature.fit(proba, y, weight)
    logs = np.ascontiguousarray(floored_log(proba, start.floor).T)
    # The solver works on centred, unit-spread features, where the problem is far better conditioned.
    mean = np.average(logs, axis=1, weights=weight)
    logs -= mean[:, None]
    spread = np.maximum(np.sqrt(np.average(logs**2, axis=1, weights=weight)), 1e-2)
    logs /= spread[:, None]
    own, offset = spread / start.temperature, mean / start.temperature
    penalty = np.where(np.eye(classes, dtype=bool), 1.0, 4.0 * classes) if full else np.ones(classes)
    base = np.diag(own) if full else own

    def objective(point: FloatArray) -> tuple[float, FloatArray]:
        change, shift = point[:-classes].reshape(base.shape), point[-classes:]
        weights, bias = base + change, (offset + shift)[:, None]
        loss = float((penalty * change**2).sum() + shift @ shift) / 2
        by_weight, by_bias = penalty * change, shift.copy()
        for block in blocks(rows, min(classes, 128)):
            features = logs[:, block]
            truth = y[block], np.arange(features.shape[1])
            logits = weights @ features if full else weights[:, None] * features
            logits += bias
            logits -= logits.max(axis=0)
            own_logits = logits[truth]
            errors = np.exp(logits, out=logits)
            total = errors.sum(axis=0)
            losses = np.log(total) - own_logits
            loss += float(losses.sum() if weight is None else losses @ weight[block])
            errors /= total
            errors[truth] -= 1
            if weight is not None:
                errors *= weight[block]
            by_weight += errors @ features.T if full else np.einsum("ij,ij->i", errors, features)
            by_bias += errors.sum(axis=1)
        return loss / evidence, np.concatenate([by_weight.ravel(), by_bias]) / evidence

    options = {"maxiter": 200, "ftol": 1e-8, "gtol": 1e-6 if classes > 20 else 1e-5, "maxcor": 20}
    point = scipy.optimize.minimize(
        objective, np.zeros(base.size + classes), jac=True, method="L-BFGS-B", options=options
    ).x
    weights = (base + point[:-classes].reshape(base.shape)) / spread
    return weights, offset + point[-classes:] - (weights @ mean if full else weights * mean), start.floor
