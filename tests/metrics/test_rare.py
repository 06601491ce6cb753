import numpy as np

from calibkit.metrics.rare import FINE_BINS


def test_a_probability_falls_between_the_edges_of_its_fine_bin(rng):
    odds = np.exp(rng.uniform(-25, 25, 20_000))
    p = np.concatenate([odds / (1 + odds), [0, 5e-324, 0.5, 1 - 2**-53, 1]])
    index = FINE_BINS.index_of(p)
    lower, upper, blur = FINE_BINS.edges[index], FINE_BINS.edges[index + 1], 1e-5 * np.minimum(p, 1 - p)
    assert ((lower - blur <= p) & (p <= upper + blur)).all()
    assert (index == [FINE_BINS.index_of(each[None])[0] for each in p]).all()
