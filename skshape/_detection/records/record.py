"""A user's signal, image or volume, together with its noise and its coordinate."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skshape._detection.records.axis import Axis, is_duration
from skshape._validation.data import (
    as_searchable,
    check_baseline,
    check_noise,
    computed,
)


@dataclass(frozen=True)
class CheckedRecord:
    """One signal, image or volume whose arrays have been checked, but not copied.

    Positions and lengths "in the record's units" are plain floats. They count samples,
    or, if there is a coordinate, they are those of its `Axis`.
    """

    data: NDArray
    noise: NDArray | None = None  # each sample's standard deviation
    axis: Axis | None = None
    baseline: NDArray | None = None  # that the user vouches for
    regions: NDArray | None = None  # the label of each sample; 0 is not searched
    # If the data had channels, the arrays above are those of the first:
    channel_axis: int | None = None
    others: tuple["CheckedRecord", ...] = ()

    @classmethod
    def make(
        cls,
        data: ArrayLike,
        noise: Any,
        coordinate: Any,
        name: str = "data",
        baseline: Any = None,
    ) -> Self:
        """The record for a user's arguments. Errors call the data by `name`."""
        data = as_searchable(data, name)
        noise = check_noise(noise, data.shape, allow_zero=False)
        axis = None if coordinate is None else Axis.make(coordinate, data.shape)
        return cls(data, noise, axis, check_baseline(baseline, data.shape))

    @property
    def channels(self) -> tuple["CheckedRecord", ...]:
        """Each as a record of its own."""
        if self.channel_axis is None:
            return (self,)
        return replace(self, channel_axis=None, others=()), *self.others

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

    @property
    def ordered_shape(self) -> tuple[int, ...]:
        """That of the samples that have a place."""
        return self.axis.values[self.axis.order].shape if self.axis else self.data.shape

    def layout(self) -> tuple:
        """What records must share to be searched together."""
        lacks = [each is None for each in (self.noise, self.baseline, self.regions)]
        return self.data.shape, id(self.axis), len(self.others), *lacks

    def layers(self, region: tuple[slice, ...]) -> list[Any]:
        """That region of the data, noise, baseline and labels, along any coordinate."""
        arrays = self.data, self.noise, self.baseline, self.regions
        if self.axis:
            return [
                a if a is None else computed(a)[self.axis.order][region] for a in arrays
            ]
        return [a if a is None else a[region] for a in arrays]

    def from_order(self, values: NDArray) -> NDArray:
        """Values for the samples in the order of `layers`, in the data's own."""
        if self.axis is None:
            return values.reshape(self.data.shape)
        unordered = np.full(self.data.shape, np.nan)
        unordered[self.axis.order] = values.ravel()
        return unordered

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

    def nearest(self, positions: NDArray) -> NDArray:
        """The indices of the samples nearest to positions of shape (k, ndim)."""
        if self.axis:
            positions = self.axis.to_index(positions)
        return nearest_samples(positions, self.data.shape)

    def regions_at(self, positions: NDArray) -> NDArray:
        """The label at each of those."""
        assert self.regions is not None
        regions = computed(self.regions)[*self.nearest(positions).T]
        return np.ma.filled(regions, 0).astype(np.int64)

    def from_length(self, length: Any, name: str) -> Any:
        """The parameter `name`, which is a length or None, in the record's units."""
        if self.axis:
            return self.axis.from_length(length, name)
        if is_duration(length):
            raise ValueError(f"{name} is a duration: pass the times as coordinate.")
        return length


def nearest_samples(positions: NDArray, shape: tuple[int, ...]) -> NDArray:
    """The indices of the samples nearest to positions of shape (k, ndim)."""
    return np.round(positions).astype(int).clip(0, np.subtract(shape, 1))
