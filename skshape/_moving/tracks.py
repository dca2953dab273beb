"""From the responses to significant tracks, each of which is listed once."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit_in_place
from skshape._moving.plan import Plan
from skshape._moving.responses import Responses
from skshape._moving.sampling import sample
from skshape._moving.stacks import for_each, new_stack
from skshape._moving.tree import Tree, tiles

CLIP_MARGIN = 2.2
"""Errors above a source at the threshold, at which each frame's response is clipped. So
no single frame makes a track, and a faint source loses under 1%."""

CANDIDATE_SHARE = 0.87
"""Of the threshold. The tree's grid, and frames that count less, lower a track so
far."""

STEADY_SHARE = 0.55
"""Of the amplitude at the threshold: what a track must have in its
median frame. One that joins a few artefacts, or pieces of other tracks, has less."""

LEAST_WEIGHT = 0.5
"""Of its frame's usual weight, that a response keeps where it is noisy. A bright and
slow source makes its own path look so."""

LEAST_TRAVEL = 2.0
"""Sigmas. What moves less is a still source that changed."""

TRAVEL_STEP = 3
"""Times a step in position: one in travel, which moves the usual frame about as far."""

FINEST_STEP, MOST_STEPS = 0.05, 60
"""In sigmas, the step at which refining ends; and the most that it takes."""


@dataclass(frozen=True)
class Layers:
    """The weighted and clipped responses, as integers whose sums cannot overflow."""

    values: NDArray  # with margins of 0
    margins: NDArray
    unit: float  # a sum's standard deviation in noise
    clip: float

    @classmethod
    def make(
        cls,
        responses: Responses,
        sign: int,
        threshold: float,
        margins: NDArray,
        n_jobs: int | None,
    ) -> Self:
        """For sources of this sign."""
        count, *shape = responses.values.shape
        weights = 1 / responses.usual.astype(float)
        weights /= np.linalg.norm(weights)
        clip = threshold * weights.max() + CLIP_MARGIN
        unit = (np.iinfo(np.int16).max - count) / (clip * weights.sum())
        values = new_stack((count, *(shape + 2 * margins)), np.int16)
        inner = values[:, margins[0] :, margins[1] :][:, : shape[0], : shape[1]]

        def fill(k: int) -> None:
            if weights[k]:
                gain = sign * unit * weights[k]
                _fill(responses.values[k], responses.errors_of(k), gain, clip, inner[k])

        for_each(fill, count, n_jobs)
        return cls(values, margins, unit, clip)

    def best_travel(self, pixel: NDArray, shifts: NDArray) -> tuple[int, float]:
        """Of tracks with these shifts (travels, frames, 2), by plain stacking."""
        y, x = pixel + self.margins
        number, total = _best_travel(self.values, y, x, shifts)
        return number, total / self.unit


def find_tracks(
    responses: Responses,
    plan: Plan,
    sign: int,
    threshold: float,
    may_be_still: bool,
    is_lazy: bool,
    n_jobs: int | None,
) -> NDArray:
    """Those of one sign, the surest first. Each is taken out of the responses."""
    tree = Tree.make(plan)
    margins = np.maximum(
        tree.margins, np.ceil(abs(plan.travels).max(axis=0) / 2).astype(int)
    )
    layers = Layers.make(responses, sign, threshold, margins, n_jobs)
    best = _best_sums(tree, layers, responses.classes.shape, is_lazy, n_jobs)
    least = CANDIDATE_SHARE * threshold
    pixels = np.argwhere(best > least * layers.unit)
    around = (pixels[:, None] + np.argwhere(np.ones((3, 3))) - 1).clip(
        0, np.subtract(best.shape, 1)
    )
    heights = best[*pixels.T]
    is_top = heights == best[around[..., 0], around[..., 1]].max(axis=1, initial=0)
    pixels = pixels[is_top][np.argsort(-heights[is_top], kind="stable")]

    shifts = np.rint(plan.travels[:, None] * plan.phases[:, None]).astype(np.int32)
    tracks = []
    for pixel in pixels:
        number, height = layers.best_travel(pixel, shifts)
        if height < least:
            continue
        start = np.r_[pixel, plan.travels[number]]
        track = _refined(start, responses, plan, sign, layers.clip)
        places = plan.places(track)
        values, errors = sample(responses.values, places), responses.errors_at(places)
        weights = np.maximum(1 / errors, LEAST_WEIGHT / responses.usual).astype(float)
        weights[np.isnan(values)], values = 0, sign * np.nan_to_num(values)
        if _is_significant(values / errors, weights, threshold, layers.clip):
            _take_out(track, values / responses.usual, responses, layers, plan)
            if may_be_still or np.hypot(*track[2:]) > LEAST_TRAVEL * plan.sigma:
                tracks.append(track)
    return np.reshape(tracks, (-1, 4))


def _best_sums(
    tree: Tree,
    layers: Layers,
    shape: tuple[int, ...],
    is_lazy: bool,
    n_jobs: int | None,
) -> NDArray:
    """Tile by tile; on Dask's scheduler if the frames were Dask's."""
    parts, margins = tiles(shape), layers.margins
    if is_lazy:
        import dask

        task = dask.delayed(tree.best_sums, pure=False)
        cuts = [map(slice, at, at + size + 2 * margins) for at, size in parts]
        pairs = zip(cuts, parts, strict=True)
        sums = dask.compute(
            *(
                task(layers.values[:, *cut].copy(), margins, size)
                for cut, (_, size) in pairs
            )
        )
    else:

        def search(k: int) -> NDArray:
            return tree.best_sums(layers.values, parts[k][0] + margins, parts[k][1])

        sums = for_each(search, len(parts), n_jobs, "tile")
    best = np.empty(shape, np.int16)
    for (corner, size), own in zip(parts, sums, strict=True):
        best[*map(slice, corner, corner + size)] = own
    return best


def _refined(
    track: NDArray, responses: Responses, plan: Plan, sign: int, clip: float
) -> NDArray:
    """By a pattern search. Bright responses are compressed, and not clipped."""
    steps = [(-1, 0, 1) if plan.ndim == 2 else (0,), (-1, 0, 1)] * 2
    moves = np.array(sorted(itertools.product(*steps), key=np.count_nonzero))
    moves = moves * [1, 1, TRAVEL_STEP, TRAVEL_STEP]
    step, weights = (
        plan.sigma / 2,
        1 / responses.errors_at(plan.places(track)).astype(float),
    )
    for _ in range(MOST_STEPS):
        values = np.nan_to_num(
            sample(responses.values, plan.places(track + step * moves))
        )
        best = (weights @ np.arcsinh(sign * values * weights[:, None] / clip)).argmax()
        track = track + step * moves[best]
        step = step if best else step / 2
        if step < FINEST_STEP * plan.sigma:
            break
    return track


def _is_significant(
    z: NDArray, weights: NDArray, threshold: float, clip: float
) -> bool:
    """Whether the clipped sum passes the threshold, and most frames add to it."""
    norm = np.linalg.norm(weights)
    if not norm or z.clip(-clip, clip) @ weights / norm < threshold:
        return False
    z, weights = z[weights > 0], weights[weights > 0]
    median = np.quantile(z / weights, 0.5, weights=weights**2, method="inverted_cdf")
    return bool(median * norm > STEADY_SHARE * threshold)


def _take_out(
    track: NDArray, z: NDArray, responses: Responses, layers: Layers, plan: Plan
) -> None:
    """Make it missing, as far as its core or its wings could outweigh the noise."""
    height = max(np.quantile(z, 0.75), 1)
    reach = plan.sigma * max(2 + 2 * np.sqrt(np.log(height)), height ** (1 / 3))
    for k, place in enumerate(plan.places(track)):
        start, stop = np.rint([place - reach, place + reach + 1]).astype(int).clip(0)
        responses.values[k][tuple(map(slice, start, stop))] = np.nan
        start, stop = start + layers.margins, stop + layers.margins
        layers.values[k][tuple(map(slice, start, stop))] = 0


@jit_in_place
def _fill(
    values: NDArray, errors: NDArray, gain: float, clip: float, out: NDArray
) -> None:
    for i in range(len(values)):
        for j in range(values.shape[1]):
            z = values[i, j] / errors[i, j]
            z = 0.0 if np.isnan(z) else min(max(z, -clip), clip)
            out[i, j] = np.rint(gain * z)


@jit_in_place
def _best_travel(layers: NDArray, y: int, x: int, shifts: NDArray) -> tuple[int, int]:
    number, best = 0, -(2**15)
    for k in range(len(shifts)):
        total = 0
        for frame in range(len(layers)):
            total += layers[frame, y + shifts[k, frame, 0], x + shifts[k, frame, 1]]
        if total > best:
            number, best = k, total
    return number, best
