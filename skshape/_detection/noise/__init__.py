"""The noise: its spectrum, the filters that suit it, and how high it gets in them."""

from skshape._detection.noise.filters import Templates
from skshape._detection.noise.model import Noise, estimate_noise

__all__ = ["Noise", "Templates", "estimate_noise"]
