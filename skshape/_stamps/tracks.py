"""Drawing sources into frames, between their pixels."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage


def add_sources(
    stack: NDArray, places: NDArray, amplitudes: NDArray, template: NDArray
) -> None:
    """In place, at `places` of shape (frames, k, ndim), on the template's middle."""
    spline, half = ndimage.spline_filter(template), np.array(template.shape) // 2
    pixels = (
        np.rint(places).astype(int)[:, :, None]
        + np.argwhere(np.ones(template.shape))
        - half
    )
    for frame, own, centers in zip(stack, pixels, places, strict=True):
        within = np.moveaxis(own - centers[:, None] + half, -1, 0)
        forms = ndimage.map_coordinates(spline, within, mode="mirror", prefilter=False)
        is_inside = ((own >= 0) & (own < frame.shape)).all(axis=-1)
        np.add.at(
            frame, tuple(own[is_inside].T), (amplitudes[:, None] * forms)[is_inside]
        )
