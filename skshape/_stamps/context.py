"""Features of the whole stamp: a bright neighbour, a bleed trail, a chip's edge."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.context import Zones, describe_whole

Columns = dict[str, NDArray]

_ZONE_EDGES = (2.1, 4.99, 9.99)  # sigmas; 3, 7 and 14 pixels by default
_CHANCE_TIES = 1.5  # times `tie`: a share that noise, which gives 0.56, stays below
_KNEE = 2  # noise levels; the compression is linear below it


class Context:
    """Describes stamps zone by zone and line by line; `sky` fills their holes."""

    def __init__(self, sky: NDArray, sigma: NDArray) -> None:
        shape, size = sky.shape, np.array(sky.shape)
        grid = np.indices(shape).reshape(len(shape), -1).T
        radius = np.linalg.norm((grid - size // 2) / sigma, axis=1)
        is_inside = np.all((size < 3) | (grid > 0) & (grid < size - 1), axis=1)
        zone = np.digitize(radius, _ZONE_EDGES)
        self._numbers = np.unique(zone[is_inside])
        masks = (np.equal.outer(self._numbers, zone) & is_inside)[
            :, is_inside.argmax() :
        ]
        self._counts = masks.sum(axis=1, keepdims=True)
        sky = sky.ravel() / _KNEE
        strides = len(grid) // size.cumprod()
        self._zones = Zones(
            size, strides, masks.astype("f4"), spans(masks), sky.astype("f4")
        )

    def __call__(
        self, stamps: NDArray, level: NDArray, noise: NDArray, tie: float
    ) -> Columns:
        has_noise = noise > np.finfo(stamps.dtype).tiny
        scale = np.divide(1 / _KNEE, noise, out=np.zeros(len(noise)), where=has_noise)
        summaries, lines, (missing, flat) = describe_whole(
            stamps, level, scale, self._zones, tie / _KNEE
        )
        highest, lowest, total, power = summaries.T
        mean = total / self._counts
        spread = np.sqrt(np.maximum(power / self._counts - mean**2, 0))
        of_zones = {
            "highest": highest,
            "lowest": -lowest,
            "mean": mean,
            "spread": np.log(spread + 0.05),
        }
        columns = {
            f"zone_{number}_{name}": values[k]
            for k, number in enumerate(self._numbers)
            for name, values in of_zones.items()
        }
        for axis, (high, low) in enumerate(lines.transpose(1, 2, 0)):
            columns |= {f"line_{axis}_highest": high, f"line_{axis}_lowest": -low}
        return columns | {
            "whole_flat": np.sqrt(np.maximum(flat - _CHANCE_TIES * tie, 0)),
            "whole_missing": np.sqrt(missing),
        }


def spans(masks: NDArray) -> NDArray:
    """The first of each mask's ones, and one past its last."""
    return np.array([np.flatnonzero(mask)[[0, -1]] + np.arange(2) for mask in masks])
