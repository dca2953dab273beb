"""Comparing detected positions with true ones."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import bmat, csr_array, hstack, identity
from scipy.sparse.csgraph import (
    connected_components,
    min_weight_full_bipartite_matching,
)
from scipy.spatial import KDTree

from skshape._validation.data import as_positions
from skshape._validation.parameters import check_positive

__all__ = ["match_positions", "precision_recall_f1"]

_CLUSTERS_AT_ONCE = 1000
"""Of positions that are linked by pairs. The solver's time is quadratic."""


def match_positions(
    true: ArrayLike, found: ArrayLike, tolerance: float
) -> tuple[NDArray, NDArray]:
    """Pair true and found positions one to one.

    As many pairs as possible are made, and of those pairings the closest is taken.

    Parameters
    ----------
    true, found : array-like of shape (k, ndim) or (k,), or a table from `detect`
        Positions, in samples.
    tolerance : float
        The largest distance within a pair.

    Returns
    -------
    true_index, found_index : ndarray of shape (n_pairs,)
        The rows that make each pair.

    Examples
    --------
    >>> from skshape.metrics import match_positions
    >>> match_positions([10, 20, 30], [21, 22, 9], tolerance=3)
    (array([0, 1]), array([2, 0]))
    """
    tolerance = check_positive(tolerance, "tolerance", zero=True)
    true, found = as_positions(true, "true"), as_positions(found, "found")
    if not len(true) or not len(found):
        return np.empty(0, int), np.empty(0, int)
    if true.shape[1] != found.shape[1]:
        raise ValueError(
            f"true has {true.shape[1]} coordinates and found has {found.shape[1]}; "
            "both must have shape (k, ndim)."
        )
    near = KDTree(true).sparse_distance_matrix(
        KDTree(found), tolerance, output_type="ndarray"
    )
    pairs = near["i"].astype(np.int32), near["j"].astype(np.int32)
    cost = csr_array((1 + near["v"] / (tolerance or 1), pairs), (len(true), len(found)))
    _, clusters = connected_components(bmat([[None, cost], [cost.T, None]]))
    of_true, of_found = np.split(clusters // _CLUSTERS_AT_ONCE, [len(true)])
    partners = np.full(len(true), -1)
    for batch in np.unique(of_true):
        i, j = np.flatnonzero(of_true == batch), np.flatnonzero(of_found == batch)
        # Each true position may also stay alone, at a cost above any re-pairing's.
        alone = (len(i) + 2.0) * identity(len(i), format="csr")
        _, chosen = min_weight_full_bipartite_matching(
            hstack([cost[i][:, j], alone], format="csr")
        )
        partners[i] = np.r_[j, np.full(len(i), -1)][chosen]
    return np.flatnonzero(partners >= 0), partners[partners >= 0]


def precision_recall_f1(
    true: ArrayLike, found: ArrayLike, tolerance: float
) -> tuple[float, float, float]:
    """Precision, recall and F1 of the pairs that `match_positions` makes.

    Parameters
    ----------
    true, found : array-like of shape (k, ndim) or (k,), or a table from `detect`
        Positions, in samples.
    tolerance : float
        The largest distance within a pair.

    Returns
    -------
    precision, recall, f1 : float
        A share of nothing counts as 1: finding nothing where nothing is, is right.

    Examples
    --------
    >>> from skshape.metrics import precision_recall_f1
    >>> precision_recall_f1([10, 20, 30, 40], [21], tolerance=3)
    (1.0, 0.25, 0.4)
    """
    n_pairs = len(match_positions(true, found, tolerance)[0])
    n_true, n_found = len(as_positions(true, "true")), len(as_positions(found, "found"))
    totals = n_found, n_true, (n_true + n_found) / 2
    precision, recall, f1 = (n_pairs / total if total else 1.0 for total in totals)
    return precision, recall, f1
