"""The user's frames and times, and each frame less its background."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._alignment.landmarks import landmarks_of
from skshape._detection.background import Trend
from skshape._detection.records.driver import load_stack
from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord
from skshape._validation.data import (
    as_array,
    check_known_lengths,
    check_noise,
    check_not_colored,
    computed,
    is_lazy,
)

FEWEST_FRAMES = 3
"""Any two places lie on a line."""

STAR_SIGMA = 1.5
"""In pixels: the width at which sources are found for aligning."""

LEAST_SKY_SIGMA, SKY_SIGMAS = 4.0, 2.5
"""The background is that of a search at this width in pixels, or at so many sigmas. A
finer one would take a part of each source."""


@dataclass(frozen=True)
class Frames:
    """Checked, but not read."""

    records: list[CheckedRecord]

    @classmethod
    def make(cls, frames: Any, noise: Any, fewest: int = FEWEST_FRAMES) -> Self:
        """From a stack, or from a list of frames, which is not copied into one."""
        if isinstance(frames, list | tuple):
            each = [as_array(frame, "frames") for frame in frames]
        else:
            stack = as_array(frames, "frames")
            check_known_lengths(stack.shape, "frames")
            check_not_colored(stack.shape, "frames")
            each = list(stack) if stack.ndim else []
        if len(each) < fewest:
            raise ValueError(
                f"There are {len(each)} frames, and at least {fewest} are needed."
            )
        shapes = list(dict.fromkeys(frame.shape for frame in each))
        if len(shapes) > 1:
            raise ValueError(
                f"The frames differ in shape: {shapes[0]} and {shapes[1]}. Crop them "
                "to one, or pad them with NaN."
            )
        if len(shapes[0]) not in (1, 2):
            raise ValueError(
                "frames must be a stack of images or of signals; got shape "
                f"{(len(each), *shapes[0])}."
            )
        noise = check_noise(noise, (len(each), *shapes[0]), allow_zero=False)
        noises = [None] * len(each) if noise is None else noise
        pairs = zip(each, noises, strict=True)
        return cls([CheckedRecord.make(a, b, None, "each frame") for a, b in pairs])

    def __len__(self) -> int:
        return len(self.records)

    @property
    def ndim(self) -> int:
        """That of a frame."""
        return self.records[0].data.ndim

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of their stack."""
        *rows, columns = self.records[0].data.shape
        return len(self), rows[0] if rows else 1, columns

    @property
    def is_lazy(self) -> bool:
        """Whether they are Dask arrays."""
        return is_lazy(self.records[0].data)

    def flattened(self, k: int, sigma: float) -> NDArray:
        """Frame `k`, masked and mended as for `detect`, and less its background."""
        query, _, loaded = self._load(k, max(SKY_SIGMAS * sigma, LEAST_SKY_SIGMA))
        samples = loaded.samples
        Trend.zero(samples.values.shape, query.shapes).renew(samples.values, samples)
        frame = samples.values[0, 0]
        frame *= np.float32(loaded.unit[0])
        if samples.has_weights:
            frame[samples.weights[0, 0] == 0] = np.nan
        return frame

    def least_noise(self, k: int) -> float:
        """The usual one that the user gave for frame `k`, or 0."""
        noise = self.records[k].noise
        known = np.empty(0) if noise is None else computed(noise).ravel()
        known = known[np.isfinite(known)]
        return float(np.median(known)) if len(known) else 0.0

    def sources(self, k: int) -> NDArray:
        """Those of frame `k`, the brightest first."""
        query, grid, loaded = self._load(k, STAR_SIGMA)
        return landmarks_of(query, grid, loaded)[0].points * query.shapes.sigma[1:]

    def _load(self, k: int, sigma: float) -> tuple[Any, Any, Any]:
        record = self.records[k]
        sigma = min(sigma, record.extent.min() / 2)
        query = Options.for_measuring(sigma, "gaussian", None, 1, None).query(record)
        query = replace(query, sign=1)
        return query, *load_stack(query, self.records, range(k, k + 1), np.inf)
