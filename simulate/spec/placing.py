"""Centres from a table's own inputs. The labels play no part, so held-out errors stay honest."""

import warnings

import numpy as np

from theory.networks import Array

_ITERATIONS = 30
_MOST_ROWS_PER_UNIT = 400  # that k-means looks at


def place_centres(layout: str, distinct: Array, units: int, random: np.random.Generator) -> Array:
    """Some of the `distinct` inputs: as they are for "rows", and moved on from there for "kmeans".

    A centre that no input is nearest to stays where it is.
    """
    from scipy.cluster.vq import kmeans2  # slow to import

    shuffled = distinct[random.permutation(len(distinct))[: _MOST_ROWS_PER_UNIT * units]]
    if layout == "rows":
        return shuffled[:units]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return kmeans2(shuffled, shuffled[:units].copy(), _ITERATIONS, minit="matrix")[0]
