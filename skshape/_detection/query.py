"""What a search is asked for, and what it gives back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.shapes import Shapes

DOUBTFUL_SHARE = 0.5
"""The share of the noise threshold down to which candidates are listed, for "auto" or
a classifier to choose from. A true peak may be that faint; below it, most is noise."""

FURTHER_SCALE = 0.8
"""What each scale after the first counts as a test: they share some of their maxima."""


@dataclass(frozen=True)
class Query:
    """The parameters that the steps of a search read. Lengths are in samples."""

    shapes: Shapes
    sign: int  # 1 for peaks, -1 for dips, 0 for both
    degree: int  # of the polynomial that is fitted under each peak
    false_alarms: float
    size: NDArray  # of a whole record, for which `false_alarms` is meant
    n_channels: int = 1  # so many frames in a row are the channels of one record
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

    @property
    def false_alarms_per_filter(self) -> float:
        """Those that one filter may raise of one sign, in one channel."""
        shapes, signs = self.shapes, 2 if self.sign == 0 else 1
        filters = shapes.n_kinds * (1 + FURTHER_SCALE * (len(shapes.scales) - 1))
        # Of several channels, all together raise as many again.
        searches = 2 * self.n_channels if self.n_channels > 1 else 1
        return self.false_alarms / (signs * filters * searches)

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
