"""What `detect`'s parameters mean: the search they ask for, and what is kept of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection import constants
from skshape._detection.peaks import as_table, thin
from skshape._detection.query import Query
from skshape._detection.record import Gridded, Record
from skshape._detection.scale import find_sigma, spread
from skshape._detection.selection import is_bright
from skshape._detection.shapes import Shapes
from skshape._detection.tiling import search_tiles
from skshape._execution.tiles import plan_tiles
from skshape._validation.data import computed
from skshape._validation.parameters import (
    SIGNS,
    check_choice,
    check_positive,
    check_scales,
    check_sigma,
)
from skshape._validation.template import Template, TemplatesLike, check_templates


@dataclass(frozen=True)
class Options:
    """The parameters of `detect`. Lengths are as the user gave them."""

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

    @property
    def is_auto(self) -> bool:
        """Whether only the bright population is wanted."""
        return isinstance(self.min_amplitude, str) and self.min_amplitude == "auto"

    def resolve(self, *records: Record) -> Self:
        """The same options with a sigma, from the template or the data if need be."""
        if self.sigma is not None:
            return self
        first = records[0]
        arrays = [t.source for t in self._templates(first) if t.shape]
        sigma: Any = np.multiply(spread(arrays[0]), first.step) if arrays else None
        if sigma is None:
            found = (find_sigma(self._trials(part)) for part in _parts(records))
            some = [
                *islice(filter(None, found), min(len(records), constants.ROUNDS - 1))
            ]
            sigma = np.median(some or [1.5 * first.step])
        return self.with_sigma(np.atleast_1d(sigma), first)

    def with_sigma(self, sigmas: NDArray, record: Record) -> Self:
        """The same options with this width, given in the record's floats."""
        sigma = tuple(sigmas.tolist()) if np.ptp(sigmas) else sigmas[0].item()
        return replace(
            self, sigma=record.axis.as_length(sigma) if record.axis else sigma
        )

    def is_sampled(self, record: Record) -> bool:
        """Whether a template is an array, which has a width of its own."""
        return any(template.shape for template in self._templates(record))

    def sigmas(self, record: Record) -> NDArray:
        """The width on each axis, in the record's floats."""
        sigma = record.length(self.sigma, "sigma")
        return np.array(check_sigma(sigma, record.data.ndim))

    def distance(self, record: Record) -> float:
        """`min_distance`, less half a sample: fitted positions are inexact."""
        distance = record.length(self.min_distance, "min_distance")
        distance = 0 if distance is None else distance
        return max(
            check_positive(distance, "min_distance", zero=True) - record.step / 2, 0
        )

    def gridded(self, record: Record) -> Gridded:
        """The record on the grid that is searched; an array template keeps its step."""
        sigma = self.sigmas(record)[0]
        return record.gridded(None if self.is_sampled(record) else sigma)

    def shapes(self, record: Record, step: float) -> Shapes:
        """What to look for, on a grid of this step."""
        sigma, width = self.sigmas(record), self.width
        if np.any(2 * sigma > record.extent):
            raise ValueError(
                f"The template, of sigma {sigma.round(1).tolist()}, is too wide for "
                f"data of extent {record.extent.tolist()}. sigma is in samples, or in "
                "the coordinate's units, and may be one per axis."
            )
        if record.axis and width is not None:
            width = (
                int(check_positive(record.length(width, "width"), "width") / step) + 1
            )
        # The bright population is of one width; a second scale would find its T waves.
        default = (1.0,) if self.is_auto else None
        scales = default if self.scales is None else check_scales(self.scales)
        return Shapes.make(self._templates(record), sigma / step, width, scales)

    def by_rules(self, record: Record) -> NDArray:
        """The rows that the parameters accept."""
        rows = self.rows(record, constants.LENIENCY if self.is_auto else 1)
        return rows[self.accepts(rows, record)]

    def accepts(self, rows: NDArray, record: Record) -> NDArray:
        """Mask of the rows that the parameters accept."""
        return (
            is_bright(rows, self.distance(record)) if self.is_auto else rows["is_sure"]
        )

    def window(self, record: Record) -> NDArray:
        """The first template on its window; an array as it was given."""
        shapes, first = self.shapes(record, record.step), self._templates(record)[0]
        return first.source if first.shape else shapes.draw(0, 1, shapes.reach)

    def rows(self, record: Record, leniency: float = 1) -> NDArray:
        """The rows down to a share of the threshold, within the user's limits."""
        distance = self.distance(record)
        rows = self._search(record, self.gridded(record), leniency)
        if self.min_amplitude is not None and not self.is_auto:
            rows = rows[abs(rows["amplitude"]) >= float(self.min_amplitude)]
        if distance:
            heights = rows["height"] if leniency < 1 else abs(rows["amplitude"])
            is_part = ~rows["is_sure"] & (rows["significance"] > 1)
            heights = heights * np.where(is_part, constants.SHARE, 1)
            rows = rows[thin(rows["position"], heights, distance)]
        return rows

    def table(self, rows: NDArray, record: Record, **more: NDArray) -> NDArray:
        """The public columns of the rows."""

        def by_axis(prefix: str, name: str) -> dict[str, NDArray]:
            return {f"{prefix}_{k}": column for k, column in enumerate(rows[name].T)}

        def named(names: str) -> dict[str, NDArray]:
            return {name: rows[name] for name in names.split()}

        columns = by_axis("position", "position") | named(
            "amplitude sigma snr log_bayes"
        )
        columns |= by_axis("error", "error")
        columns |= named("amplitude_error sigma_error area area_error baseline")
        if record.data.ndim > 1:
            columns |= by_axis("sigma", "widths")
        if axis := record.axis:
            points = columns["position_0"]
            columns["coordinate"] = axis.origin + axis.as_length(points)
            columns["position_0"] = axis.index(points)
            for name in ("sigma", "error_0", "sigma_error"):
                columns[name] = axis.as_length(columns[name])
        if isinstance(self.template, Mapping):
            names = np.array([*map(str, self.template)])
            columns["shape"] = names[rows["kind"].astype(int)]
            columns |= named("shape_probability")
        return as_table(**columns, **more)

    def _templates(self, record: Record) -> list[Template]:
        return check_templates(self.template, record.data.ndim)

    def _search(self, record: Record, gridded: Gridded, leniency: float) -> NDArray:
        shapes, size = self.shapes(record, gridded.step), gridded.grid.data.shape
        if record.axis:  # false alarms need samples
            size = (min(size[0], int(len(record.data) * max(shapes.sigma[0], 1))),)
        query = Query(
            shapes, SIGNS[self.sign], self.background, self.false_alarms, size,
            leniency, self.is_auto,
        )  # fmt: skip
        return gridded.to_record(search_tiles(gridded.grid, query, self.n_jobs))

    def _trials(self, record: Record) -> Iterator[tuple[float, Any]]:
        """Searches an octave apart, up to the width at which one window fills it."""
        widest = max(record.extent.min() / record.step / constants.WIDEST, 1)
        sigmas = record.step * 2.0 ** np.arange(np.log2(widest) + 0.5)
        for sigma in sigmas:
            trial = replace(
                self.with_sigma(sigma[None], record),
                width=None,
                scales=(1,),
                min_amplitude=None,
                false_alarms=self.false_alarms / len(sigmas),
            )
            yield sigma, partial(trial._search, record, record.coarsened(sigma), 1)


def _parts(records: Sequence[Record]) -> Iterator[Record]:
    """Parts of the records, in memory, that are small enough to search many times."""
    size = 4 * constants.SAMPLE_SIZE
    parts = [
        (record, region)
        for record in records
        for region in plan_tiles(
            record.data.shape, [1] * record.data.ndim, size, edges=False
        )
    ]
    for record, region in parts[:: len(parts) // (2 * constants.ROUNDS) + 1]:
        noise = None if record.noise is None else computed(record.noise[region])
        yield record if record.axis else Record(computed(record.data[region]), noise)
