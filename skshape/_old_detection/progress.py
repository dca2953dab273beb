"""What one round of the search hands to the next."""

from dataclasses import dataclass
from typing import Self

from numpy.typing import NDArray

from skshape._old_detection.peaks import peak_table
from skshape._old_detection.samples import Samples

SETTLED_SHARE = 0.03
"""Once a smaller share of the peaks changes in a round, another would gain little."""


@dataclass(frozen=True)
class Progress:
    """What the rounds so far have found."""

    peaks: NDArray
    rest: NDArray  # the data less those peaks
    tried: NDArray  # the candidates that have been fitted, whether they stayed or not
    changes: int  # in the last round: peaks dropped as faint, outdated, or added
    rounds: int

    @classmethod
    def start(cls, samples: Samples) -> Self:
        """Before the first round."""
        nothing = peak_table(0, samples.values.ndim)
        return cls(nothing, samples.values, nothing, changes=0, rounds=0)

    @property
    def is_settled(self) -> bool:
        """Whether the last round changed next to nothing."""
        return self.changes <= SETTLED_SHARE * len(self.peaks)
