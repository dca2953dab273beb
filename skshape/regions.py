"""From a table of detections to one of the regions in which they lie."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skshape._detection.peaks import as_table
from skshape._validation.data import as_array, check_regions, column_names, computed


def count_by_region(table: Any, regions: ArrayLike) -> NDArray:
    """Count the detections in each region, and sum their areas.

    Parameters
    ----------
    table : structured ndarray or DataFrame
        That of `detect` with these `regions`, or some of its rows. Rows of several
        frames are counted together.
    regions : array-like of int
        The labels that were given to `detect`.

    Returns
    -------
    counts : structured ndarray of shape (n_regions,)
        A row for each label but 0, in rising order, even if it holds nothing. The
        fields are ``region``; its ``size`` in samples; the ``count`` of its rows; and
        the sum of their ``area``, and of each ``area_channel_k``.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape import count_by_region, detect
    >>> from skshape.datasets import make_five_peaks
    >>> signal, _, _ = make_five_peaks()
    >>> regions = np.digitize(np.arange(1000), [0, 350, 400])
    >>> count_by_region(detect(signal, 12, regions=regions), regions)["count"]
    array([2, 0, 3])
    """
    shape = as_array(regions, "regions").shape
    image = computed(check_regions(regions, shape, len(shape)))
    labels, sizes = np.unique(image[image != 0], return_counts=True)
    names = list(column_names(table))
    if "region" not in names or not np.isin(table["region"], labels).all():
        raise ValueError(
            "table has no column 'region' with these labels. Pass the same regions to "
            "detect."
        )
    index = labels.searchsorted(table["region"])
    sums = {
        name: np.bincount(index, np.nan_to_num(table[name]), len(labels)).astype(float)
        for name in names
        if name == "area" or name.startswith("area_channel_")
    }
    counts = np.bincount(index, minlength=len(labels))
    return as_table(region=labels.astype(np.int64), size=sizes, count=counts, **sums)
