"""Which rows fit the map, which set the threshold, and which are tested."""

import numpy as np

from calibkit.audit.study import Study, lazy
from calibkit.core.splits import PARTS, Split, deal
from calibkit.maps.registry import NONE
from calibkit.stats.arrays import IntArray
from calibkit.stats.streams import stream


def split(study: Study) -> Split:
    return _split(study, study.settings.map != NONE)


@lazy(keep=1)
def _split(study: Study, with_map: bool) -> Split:
    """Halves without a map, thirds with one, or the user's own."""
    data, rng = study.data, stream(study.settings.seed, "split")
    if data.parts is None:
        parts = deal(np.arange(len(data)), 3 if with_map else 2, data.clusters, rng)
        return Split(*parts) if with_map else Split(np.arange(0), *parts)
    fit, calibration, test = (np.flatnonzero(data.parts == code) for code in range(len(PARTS)))
    if with_map and not len(fit):
        kept, spared = deal(calibration, 2, data.clusters, rng)
        return Split(spared, kept, test)
    return Split(fit, calibration, test)


def clusters_of(study: Study, rows: IntArray) -> IntArray | None:
    return None if study.data.clusters is None else study.data.clusters[rows]


@lazy()
def clusters_in_two_parts(study: Study) -> int:
    """Only a split column can put one cluster on both sides."""
    data = study.data
    if data.clusters is None or data.parts is None:
        return 0
    pairs = np.unique(data.clusters.astype(np.int64) * len(PARTS) + data.parts)
    return int((np.bincount(pairs // len(PARTS)) > 1).sum())
