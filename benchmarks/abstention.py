"""Does the promised accuracy hold, and how many answers does it cost? The peer is MAPIE's Learn then Test."""

import warnings

import numpy as np
from mapie.risk_control import BinaryClassificationController

from benchmarks.measure import header, row, target
from calibkit.stats.arrays import BoolArray, FloatArray
from tests.abstaining import SHAPES, promise

# A file of 10,000 rows sets its threshold on half of them.
ROWS, RUNS, PEER_RUNS = 5000, 2000, 100


def mapie_threshold(confidence: FloatArray, right: BoolArray, accuracy: float) -> float:
    """The accuracy of the answers is the precision of "answer it" as a guess that the row is right."""
    controller = BinaryClassificationController(lambda p: np.column_stack([1 - p, p]), "precision", accuracy, 0.95)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        controller.calibrate(confidence, right * 1)
    return float(np.min(controller.valid_predict_params, initial=np.inf))


def run() -> None:
    header("Model", "Promise", "Holds", "Answers, of the best", "MAPIE holds", "MAPIE answers")
    for name, shape in SHAPES.items():
        held, answered = promise(shape, ROWS, RUNS)
        peer = (f"{share:.0%}" for share in promise(shape, ROWS, PEER_RUNS, mapie_threshold))
        ours = target(f"{held:.1%}", held >= 0.94), target(f"{answered:.0%}", answered >= 0.85)
        row(name, f"{shape[0]:.0%}", *ours, *peer)
