"""A user's signal, image or volume, together with its noise and its coordinate."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skshape._old_detection.axis import Axis, is_duration
from skshape._validation.data import as_searchable, check_noise


@dataclass(frozen=True)
class CheckedRecord:
    """One signal, image or volume whose arrays have been checked, but not copied.

    Positions and lengths "in the record's units" are plain floats. They count samples,
    or, if there is a coordinate, they are those of its `Axis`.
    """

    data: NDArray
    noise: NDArray | None = None  # each sample's standard deviation
    axis: Axis | None = None

    @classmethod
    def make(
        cls, data: ArrayLike, noise: Any, coordinate: Any, name: str = "data"
    ) -> Self:
        """The record for a user's arguments. Errors call the data by `name`."""
        data = as_searchable(data, name)
        noise = check_noise(noise, data.shape, allow_zero=False)
        axis = None if coordinate is None else Axis.make(coordinate, data.shape)
        return cls(data, noise, axis)

    @property
    def step(self) -> float:
        """The usual distance between samples, in the record's units."""
        return self.axis.step if self.axis else 1.0

    @property
    def extent(self) -> NDArray:
        """The length on each axis, in the record's units."""
        if self.axis:
            return np.nanmax(self.axis.values, keepdims=True) + self.step
        return np.array(self.data.shape)

    def as_given(self, positions: NDArray) -> NDArray:
        """Positions as a user gives them: flat in a signal, and on any coordinate."""
        if self.data.ndim == 1:
            positions = positions.ravel()
        return self.axis.to_coordinate(positions) if self.axis else positions

    def holds(self, positions: NDArray) -> NDArray:
        """Whether each position lies within half a step of the samples."""
        half_step = self.step / 2
        return np.all(
            (positions >= -half_step) & (positions < self.extent - half_step), axis=1
        )

    def from_length(self, length: Any, name: str) -> Any:
        """The parameter `name`, which is a length or None, in the record's units."""
        if self.axis:
            return self.axis.from_length(length, name)
        if is_duration(length):
            raise ValueError(f"{name} is a duration: pass the times as coordinate.")
        return length
