"""What a search is asked for."""

from dataclasses import dataclass

from skshape._detection.shapes import Shapes


@dataclass(frozen=True)
class Query:
    """The parameters that the steps of a search read. Lengths are in samples."""

    shapes: Shapes
    sign: int  # 1 for peaks, -1 for dips, 0 for both
    degree: int  # of the polynomial that is fitted under each peak
    false_alarms: float
    size: tuple[int, ...]  # of all the data, for which `false_alarms` is meant
    is_step: bool = False  # the template is "step", which has a search of its own
    leniency: float = 1.0  # the share of the threshold down to which peaks are listed
