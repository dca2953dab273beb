"""Pictures of scores, stamps, scans and fits, in the style of scikit-learn's Displays.

A Display holds the numbers. Its ``from_...`` methods compute them and draw; `plot`
draws them again, on any axes. They need matplotlib, the ``plot`` extra.
"""

from skshape.plot._alignment import AlignmentDisplay
from skshape.plot._channels import ChannelDisplay
from skshape.plot._fit import FitDisplay
from skshape.plot._gallery import GalleryDisplay
from skshape.plot._histograms import ProbabilityDisplay, ScoreDisplay
from skshape.plot._match import MatchDisplay
from skshape.plot._peaks import PeakFitDisplay
from skshape.plot._scan import ScanDisplay
from skshape.plot._templates import TemplateDisplay
from skshape.plot._tracks import TrackDisplay

__all__ = [
    "AlignmentDisplay",
    "ChannelDisplay",
    "FitDisplay",
    "GalleryDisplay",
    "MatchDisplay",
    "PeakFitDisplay",
    "ProbabilityDisplay",
    "ScanDisplay",
    "ScoreDisplay",
    "TemplateDisplay",
    "TrackDisplay",
]
