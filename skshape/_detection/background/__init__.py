"""The background of a stack: a smooth surface on a coarse mesh."""

from skshape._detection.background.mesh import Mesh
from skshape._detection.background.trend import Trend

__all__ = ["Mesh", "Trend"]
