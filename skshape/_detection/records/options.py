"""The parameters of `detect`: their checks, and what they mean for a given record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.peaks import on_three_axes
from skshape._detection.query import Query
from skshape._detection.records.record import CheckedRecord
from skshape._detection.shapes import Shapes
from skshape._validation.parameters import (
    SIGNS,
    check_choice,
    check_positive,
    check_scales,
    check_sigma,
    check_width,
)
from skshape._validation.template import Template, TemplatesLike, check_templates
from skshape._validation.window import is_oversized

USUAL_FALSE_ALARMS = 0.05
"""The default of `detect`."""

DISTANCE_SLACK = 0.5
"""Samples by which two peaks may be closer than `min_distance`: fitted positions are
inexact, and peaks that are just that far apart should both be listed."""

LEAST_EXTENT = 2
"""In sigmas. Shorter data hold only the top of a peak, which passes for background."""

LEAST_SIGMA = 1 / 3
"""In samples. A narrower peak lies within one, so such a sigma is in other units."""

MOST_SCALES = 100
"""Each scale costs a filtered copy of the data. Scales an octave apart do, as widths
are fitted, so this leaves room for any sensible list."""

LONGEST_WIDTH = 3
"""In lengths of the data. A window of two covers them all wherever it is centred, so a
much longer one is a mistake, such as a width in the wrong units."""

DEFAULT_WINDOW = 8
"""In sigmas: the length that is assumed for the window if `width` is not given."""

LONGEST_SCALED_WINDOW = 8
"""In lengths of the data, at the greatest scale. The default window is that long where
the scaled sigma is as long as the data."""


@dataclass(frozen=True)
class Options:
    """The parameters of `detect`, as the user gave them.

    Lengths may be in samples, in a coordinate's units or durations, so they are checked
    and converted by the methods, which take the record that they are meant for.
    """

    sigma: Any
    template: TemplatesLike
    width: Any
    scales: Sequence[float] | None
    sign: str
    background: int
    false_alarms: float
    min_amplitude: float | str | None
    min_distance: Any
    n_jobs: int | None

    def __post_init__(self) -> None:
        check_choice(self.sign, SIGNS, "sign")
        check_choice(self.background, (0, 1, 2), "background")
        check_positive(self.false_alarms, "false_alarms")
        if self.min_amplitude is not None and not self.is_auto:
            name = 'min_amplitude, if not "auto",'
            check_positive(self.min_amplitude, name, zero=True)
        if self.scales is not None and np.size(self.scales) > MOST_SCALES:
            raise ValueError(
                f"scales has {np.size(self.scales)} values, and each costs a search; "
                f"at most {MOST_SCALES} are allowed. Widths are fitted, so a few that "
                "are a factor of two apart will do, as in scales=[1, 2, 4]."
            )

    @classmethod
    def for_measuring(
        cls,
        sigma: Any,
        template: TemplatesLike,
        width: Any,
        background: int,
        n_jobs: int | None,
    ) -> Self:
        """Those of `measure`. The others serve only to find a missing sigma."""
        return cls(
            sigma=sigma,
            template=template,
            width=width,
            scales=None,
            sign="both",
            background=background,
            false_alarms=USUAL_FALSE_ALARMS,
            min_amplitude=None,
            min_distance=None,
            n_jobs=n_jobs,
        )

    @property
    def is_auto(self) -> bool:
        """Whether `min_amplitude` is "auto": only the bright population is wanted."""
        return isinstance(self.min_amplitude, str) and self.min_amplitude == "auto"

    @property
    def is_step(self) -> bool:
        """Whether the template is "step" alone, which has a search of its own."""
        return isinstance(self.template, str) and self.template == "step"

    def with_sigma(self, sigmas: NDArray, record: CheckedRecord) -> Self:
        """The same options with other widths, which are in the record's units.

        They are stored as a user would give them: as one number if all are equal, and
        as a duration if the coordinate is a time.
        """
        are_equal = np.ptp(sigmas) == 0
        sigma = sigmas[0].item() if are_equal else tuple(sigmas.tolist())
        if record.axis:
            sigma = record.axis.to_length(sigma)
        return replace(self, sigma=sigma)

    def sigmas(self, record: CheckedRecord) -> NDArray:
        """`sigma` on each axis, in the record's units."""
        sigma = record.from_length(self.sigma, "sigma")
        return np.array(check_sigma(sigma, record.data.ndim))

    def distance(self, record: CheckedRecord) -> float:
        """The least distance between listed peaks in the record's units; 0 for any."""
        distance = record.from_length(self.min_distance, "min_distance")
        if distance is None:
            return 0
        distance = check_positive(distance, "min_distance", zero=True)
        return max(distance - DISTANCE_SLACK * record.step, 0)

    def templates(self, record: CheckedRecord) -> list[Template]:
        """The template, or each one of a dict."""
        return check_templates(self.template, record.data.ndim)

    def array_templates(self, record: CheckedRecord) -> list[NDArray]:
        """The templates that were given as arrays, and so have a width of their own."""
        return [each.source for each in self.templates(record) if each.shape]

    def shapes(self, record: CheckedRecord) -> Shapes:
        """What to look for. Its lengths count the record's usual steps."""
        sigmas, step = self.sigmas(record), record.step
        if np.any(LEAST_EXTENT * sigmas > record.extent):
            raise ValueError(
                f"The template, of sigma {sigmas.round(1).tolist()}, is too wide for "
                f"data of extent {record.extent.tolist()}. sigma is in samples, or in "
                "the coordinate's units, and may be one per axis."
            )
        width, scales = self._width_on_grid(record, step), self._scales()
        self._check_window(record, step)
        self._check_narrowest(record)
        return Shapes.make(
            self.templates(record), sigmas / step, width, scales, self.is_step
        )

    def query(self, record: CheckedRecord, **wants: Any) -> Query:
        """What the options ask of such records. `wants` are further fields."""
        shapes, size = self.shapes(record), record.extent / record.step
        if record.axis:  # gaps raise no false alarm: a sample counts a sigma at most
            size = np.minimum(size, len(record.data) * max(shapes.sigma[-1], 1))
        size = on_three_axes(size.astype(float), 1)
        sign, count = SIGNS[self.sign], len(record.channels)
        if count > 1 and self.is_step:
            raise ValueError(
                'template="step" takes one channel at a time. Put the channels on the '
                "first axis, and pass frames=True in place of channel_axis."
            )
        return Query(
            shapes, sign, self.background, self.false_alarms, size, count, **wants
        )

    def drawn_templates(self, record: CheckedRecord) -> list[NDArray]:
        """Each template, drawn on the window; an array stays as it was given."""
        shapes = self.shapes(record)
        half = np.round(shapes.reach * shapes.sigma).astype(int)[-shapes.ndim :]
        window, sigma = (2 * half + 1).tolist(), shapes.sigma[-shapes.ndim :].tolist()
        return [
            each.source
            if each.shape
            else each.draw(tuple(window), sigma[0] if len(set(sigma)) == 1 else sigma)
            for each in self.templates(record)
        ]

    def _check_narrowest(self, record: CheckedRecord) -> None:
        """Raise if `sigma` or `scales` ask for peaks that no sample could show."""
        if self.is_step or self.array_templates(record):
            return
        step = record.axis.least_step if record.axis else 1
        sigma = self.sigmas(record).max()
        if sigma < LEAST_SIGMA * step:
            units = "the coordinate's units" if record.axis else "samples"
            raise ValueError(
                f"sigma={self.sigma} is far less than the step between samples. It is "
                f"in {units}: if yours is not, convert it or give the coordinate."
            )
        least = min(self._scales() or [1])
        if least * sigma < LEAST_SIGMA * step:
            raise ValueError(
                f"scales starts at {least:g}, where the template is far narrower than "
                "a sample. scales are multiples of sigma: give a few such as [1, 2, 4]."
            )

    def _check_window(self, record: CheckedRecord, step: float) -> None:
        """Raise if `width` or `scales` ask for a window that dwarfs the data."""
        shape = (record.extent / step).tolist()
        if self.width is None:
            window = (DEFAULT_WINDOW * self.sigmas(record) / step).tolist()
        else:
            window = check_width(self._width_on_grid(record, step), len(shape))
            if is_oversized(window, shape, LONGEST_WIDTH):
                raise ValueError(
                    f"width={self.width} is far larger than the data, of extent "
                    f"{record.extent.tolist()}. It is the window around one peak, in "
                    "samples or in the coordinate's units: give about 8 sigma, or None."
                )
        greatest = max(self._scales() or [1])
        scaled = [greatest * length for length in window]
        if is_oversized(scaled, shape, LONGEST_SCALED_WINDOW):
            raise ValueError(
                f"scales reaches {greatest:g}, at which the template is far wider than "
                f"the data, of extent {record.extent.tolist()}. scales are multiples "
                "of sigma and width, not lengths: give a few such as [1, 2, 4]."
            )

    def _width_on_grid(self, record: CheckedRecord, step: float) -> Any:
        """`width` in samples of a grid of this step; None if it was not given."""
        if record.axis is None or self.width is None:
            return self.width
        length = check_positive(record.from_length(self.width, "width"), "width")
        return int(length / step) + 1

    def _scales(self) -> tuple[float, ...] | None:
        """The multiples of sigma to search at; None leaves them to the shapes."""
        if self.scales is not None:
            return check_scales(self.scales)
        if self.is_auto:
            # The bright population is of one width. A second scale would add the wide,
            # low bumps between its members, such as the T waves between heartbeats.
            return (1.0,)
        return None
