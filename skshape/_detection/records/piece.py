"""One piece of work: a tile of some frames, from the user's arrays to rows and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.measuring import quality
from skshape._detection.peaks import make_unknown, replace_rows, select
from skshape._detection.pursuit.heights import has_data
from skshape._detection.query import Found, Model, Query
from skshape._detection.records.grid import Grid, bin_sizes
from skshape._detection.records.loading import Loaded, load
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.tiles import Tile
from skshape._detection.search import search
from skshape._detection.steps import find_steps
from skshape._kernels.bayes_factor import log_bayes
from skshape._validation.data import copy_into


@dataclass(frozen=True)
class Piece:
    """Positions count from the record's start, and frames from the first record."""

    frames: range
    tile: Tile
    layers: list[list[Any]]  # for each frame, those of `CheckedRecord.layers`
    places: NDArray | None  # of uneven samples, in rising order
    given: NDArray  # the peaks that lie in the tile or its margin
    bins_per_sigma: float | None

    @classmethod
    def cut(
        cls,
        records: Sequence[CheckedRecord],
        frames: range,
        tile: Tile,
        given: NDArray,
        bins_per_sigma: float | None,
    ) -> Self:
        """From these of the records, and their `given` peaks. Nothing is read yet."""
        first = records[frames.start]
        region = tile.region[-first.data.ndim :]
        layers = [records[k].layers(region) for k in frames]
        places = None
        if first.axis and not first.axis.is_even:
            places = first.axis.values[first.axis.order] / first.step
        elif len(given):
            given = select(given, _is_within(given, tile.corner, tile.end))
        return cls(frames, tile, layers, places, given, bins_per_sigma)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of its stack."""
        return len(self.frames), *(self.tile.end - self.tile.corner).tolist()

    @property
    def size(self) -> int:
        """The number of its samples."""
        return int(np.prod(self.shape))

    def arrays(self) -> list[Any]:
        """All its layers."""
        return [array for layers in self.layers for array in layers]


def _is_within(peaks: NDArray, start: NDArray, stop: NDArray) -> NDArray:
    """Whether the sample nearest to each peak lies from `start` to `stop`."""
    return np.all(
        (peaks["position"] >= start - 0.5) & (peaks["position"] < stop - 0.5), axis=1
    )


def load_piece(
    query: Query, piece: Piece, layers: list[list[Any]]
) -> tuple[Grid, Loaded, NDArray | None]:
    """The grid, the samples on it less any given baseline, and that baseline."""
    data, noise, baseline, regions = (
        _stacked(each, piece.shape) for each in zip(*layers, strict=True)
    )
    assert data is not None
    grid = _grid(query, piece)
    if regions is not None:
        data[~(regions != 0)] = np.nan
    if baseline is None:
        return grid, load(data, noise, grid, query.shapes, regions), None
    loaded = load(data - baseline, noise, grid, query.shapes)
    zero = -loaded.offset / np.where(loaded.unit > 0, loaded.unit, 1)
    return grid, replace(loaded, samples=replace(loaded.samples, zero=zero)), baseline


def search_piece(
    query: Query, piece: Piece, layers: list[list[Any]]
) -> tuple[Found, int]:
    """What is found in its `layers`, and how many samples were masked as no data."""
    grid, loaded, baseline = load_piece(query, piece, layers)
    rows, model = _search_grid(query, piece, grid, loaded)
    grid.restore_peaks(rows)
    _flag(query, piece, loaded, rows)
    if loaded.planes is not None:
        rows["baseline"] += loaded.planes[rows["frame"], *_nearest(piece, rows).T]
    _to_data_units(query, loaded, rows)
    model = model and _model_in_data_units(loaded, grid, model)
    if baseline is not None:
        rows["baseline"] = baseline[rows["frame"], *_nearest(piece, rows).T]
        model = model and model._replace(baseline=baseline)
    rows["frame"] += piece.frames.start
    rows["position"] += piece.tile.corner
    return Found(rows, model), loaded.n_stuck


def _search_grid(query: Query, piece: Piece, grid: Grid, loaded: Loaded) -> Found:
    """In the units of the grid and of the samples."""
    shapes = query.shapes.in_bins(grid.sizes)
    query = replace(query, shapes=shapes, size=np.maximum(query.size / grid.sizes, 1))
    if shapes.is_step and not query.is_measuring:
        return Found(find_steps(query, loaded.samples))
    peaks = select(piece.given)
    peaks["frame"] -= piece.frames.start
    peaks["position"] -= piece.tile.corner
    grid.put_peaks(peaks)
    is_seen = has_data(loaded.samples, shapes, peaks)
    rows, model = search(query, loaded.samples, select(peaks, is_seen))
    _add_log_bayes(query, loaded, grid, rows)
    if not query.is_measuring:
        return Found(rows, model)
    make_unknown(peaks, ~is_seen)
    order = np.lexsort((rows["number"], rows["frame"]))
    replace_rows(peaks, np.flatnonzero(is_seen), select(rows, order))
    if piece.places is None:  # those in the margin are another tile's
        peaks = select(
            peaks, _is_within(piece.given, piece.tile.start, piece.tile.stop)
        )
    return Found(peaks, model)


def _stacked(frames: Sequence[Any], shape: tuple[int, ...]) -> NDArray | None:
    """A new stack of floats, with NaN where a frame is masked."""
    if frames[0] is None:
        return None
    stack = np.empty(
        shape, np.result_type(np.float32, *{each.dtype.type for each in frames})
    )
    for out, frame in zip(stack, frames, strict=True):
        copy_into(out.reshape(frame.shape), frame)
    return stack


def _grid(query: Query, piece: Piece) -> Grid:
    shapes, shape = query.shapes, np.array(piece.shape[1:])
    narrowest = shapes.widths_at(min(shapes.scales[0], 1))
    if len(piece.given):
        narrowest = np.minimum(narrowest, piece.given["widths"].min(axis=0))
    if piece.places is None:
        return Grid.of_even(
            piece.shape[1:], bin_sizes(shapes, shape, narrowest, piece.bins_per_sigma)
        )
    shape[-1] = piece.places[-1] + 1
    size = bin_sizes(shapes, shape, narrowest, piece.bins_per_sigma)[-1]
    return Grid.of_uneven(piece.places, size, shapes)


def _nearest(piece: Piece, rows: NDArray) -> NDArray:
    """The indices in the tile of the samples at which the rows lie."""
    at = rows["position"].copy()
    if piece.places is not None:
        at[:, -1] = np.interp(at[:, -1], piece.places, np.arange(len(piece.places)))
    return at.round().astype(int).clip(0, np.subtract(piece.shape[1:], 1))


def _add_log_bayes(query: Query, loaded: Loaded, grid: Grid, rows: NDArray) -> None:
    """The ln BF of `skshape.bayes` for each peak's window, with all else taken off."""
    along, across, count = (rows[name].copy() for name in ("along", "across", "count"))
    size = grid.sizes.prod()
    if size > 1:  # the bins' means lack the scatter within them
        hidden = loaded.hidden_scatter[rows["frame"]] * np.sqrt(count * (1 - 1 / size))
        across, count = np.hypot(across, hidden), count * size
    terms = np.prod(query.degree / np.arange(1, query.shapes.ndim + 1) + 1).round() + 1
    scores = np.empty(len(rows))
    log_bayes(along, across, count - terms, query.sign, scores)
    rows["log_bayes"] = np.where(rows["is_unfitted"], np.nan, scores)


def _flag(query: Query, piece: Piece, loaded: Loaded, rows: NDArray) -> None:
    """Mark the rows that an end, a gap or a ceiling has cut."""
    shapes, ends = query.shapes, np.subtract(piece.shape[1:], 1.0)

    def placed(samples: NDArray) -> NDArray:
        if piece.places is None:
            return samples
        return np.column_stack([samples[:, :-1], piece.places[samples[:, -1]]])

    if piece.places is not None:
        ends[-1] = piece.places[-1]
        gaps = np.flatnonzero(np.diff(piece.places) > max(shapes.sigma[-1], 1.5))
        reach = quality.CORE * shapes.bell_widths(rows)[:, -1]
        first = piece.places[gaps + 1].searchsorted(rows["position"][:, -1] - reach)
        rows["has_gap"] = first < piece.places[gaps].searchsorted(
            rows["position"][:, -1] + reach
        )
    rows["is_at_edge"] = quality.is_at_edge(rows, shapes, ends)
    rows["has_gap"] |= quality.is_near(rows, shapes, placed(loaded.gaps), quality.CORE)
    for sign, clipped in loaded.clipped.items():
        is_near = quality.is_near(rows, shapes, placed(clipped), quality.TOP)
        rows["is_saturated"] |= is_near & (sign * rows["amplitude"] > 0)


def _to_data_units(query: Query, loaded: Loaded, rows: NDArray) -> None:
    shapes, frames = query.shapes, rows["frame"]
    if query.is_measuring:
        rows["snr"] = abs(rows["amplitude"]) / rows["amplitude_error"]
    unit = loaded.unit[frames]
    per_template = unit / shapes.given_height[rows["kind"]]
    for name in ("amplitude", "amplitude_error", "contrast"):
        rows[name] *= per_template
    rows["height"] = abs(rows["height"]) * per_template
    for name in ("area", "area_error"):
        rows[name] *= unit
    rows["baseline"] = loaded.offset[frames] + unit * rows["baseline"]
    rows["sigma"] = rows["widths"].prod(axis=1) ** (1 / shapes.ndim)
    rows["sigma_error"] *= rows["sigma"]


def _model_in_data_units(loaded: Loaded, grid: Grid, model: Model) -> Model:
    baseline, spread = (grid.at_samples(each.astype(float)) for each in model)
    if loaded.planes is not None:
        baseline = baseline + loaded.planes
    offset, unit, factor = (
        a[:, None, None, None]
        for a in (loaded.offset, loaded.unit, loaded.noise_factor)
    )
    model = Model(offset + unit * baseline, factor * spread)
    if loaded.samples.has_weights:
        for array in model:
            array[~loaded.samples.weights.any(axis=(1, 2, 3))] = np.nan
    return model
