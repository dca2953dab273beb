"""What a search is asked for, and what it gives back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.shapes import Shapes

DOUBTFUL_SHARE = 0.5
"""The share of the noise threshold down to which candidates are listed, for "auto" or
a classifier to choose from. A true peak may be that faint; below it, most is noise."""


@dataclass(frozen=True)
class Query:
    """The parameters that the steps of a search read. Lengths are in samples."""

    shapes: Shapes
    sign: int  # 1 for peaks, -1 for dips, 0 for both
    degree: int  # of the polynomial that is fitted under each peak
    false_alarms: float
    size: NDArray  # of a whole record, for which `false_alarms` is meant
    is_measuring: bool = False  # only the peaks that the user gave are listed
    vary: frozenset[str] = frozenset()  # what is fitted of the peaks that were given
    wants_doubtful: bool = False  # candidates down to `DOUBTFUL_SHARE` too
    wants_contrast: bool = False  # and the maxima of a Laplacian, for a classifier
    is_trial: bool = False  # of a width, so nothing is measured
    wants_model: bool = False

    @property
    def threshold_share(self) -> float:
        """The share of the threshold down to which rows are wanted."""
        return DOUBTFUL_SHARE if self.wants_doubtful else 1.0

    def is_asked_for(self, amplitude: NDArray) -> NDArray:
        """Whether each amplitude has a sign that is to be listed."""
        return amplitude * self.sign >= 0


class Model(NamedTuple):
    """Two arrays of the data's shape."""

    baseline: NDArray
    noise_factor: NDArray  # the noise over the given one, or over 1


class Found(NamedTuple):
    """A table of peaks and, if the query wants it, the model under them."""

    rows: NDArray
    model: Model | None = None


def as_indices(peaks: NDArray, shape: tuple[int, ...]) -> NDArray:
    """The frame and the nearest sample of each peak, in a stack of this shape."""
    at = np.empty((len(peaks), 4), np.int64)
    at[:, 0] = peaks["frame"]
    nearest = np.maximum(peaks["position"] + 0.5, 0)
    at[:, 1:] = np.minimum(nearest, np.subtract(shape[1:], 1))
    return at
