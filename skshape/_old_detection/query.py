"""What a search is asked for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection.shapes import Shapes


@dataclass(frozen=True)
class Query:
    """The parameters that the steps of a search read. Lengths are in samples."""

    shapes: Shapes
    sign: int  # 1 for peaks, -1 for dips, 0 for both
    degree: int  # of the polynomial that is fitted under each peak
    false_alarms: float
    size: tuple[int, ...]  # of all the data, for which `false_alarms` is meant
    is_step: bool = False  # the template is "step", which has a search of its own
    threshold_share: float = 1.0  # down to which doubtful candidates are listed too
    wants_contrast: bool = False  # and the maxima of a Laplacian, for a classifier
    vary: frozenset[str] = frozenset({"position", "width"})  # besides the amplitude
    are_placed: bool = False  # the user gave the positions
    wants_model: bool = False
    block_size: int = 1  # original samples averaged into each; 1 if not binned
    sample_noise_ratio: float = 0.0  # their noise, over that of the block means

    @property
    def wants_doubtful(self) -> bool:
        """Whether candidates below the threshold are listed too."""
        return self.threshold_share < 1

    def is_asked_for(self, amplitude: NDArray) -> NDArray:
        """Whether each amplitude has a sign that is to be listed."""
        if self.sign == 0:
            return np.ones(len(amplitude), bool)
        return np.sign(amplitude) == self.sign
