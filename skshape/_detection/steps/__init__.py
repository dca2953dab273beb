"""The search for steps, which has its own model: levels, trends and coloured noise."""

from skshape._detection.steps.search import find_steps

__all__ = ["find_steps"]
