"""True and false tracks to learn from, which need no labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.peaks import as_table
from skshape._moving.differencing import Differences
from skshape._moving.search import Search
from skshape._moving.stacks import new_stack
from skshape._stamps.tracks import add_sources

SURE_FALSE_ALARMS = 0.05
"""That of a search whose tracks are taken for real."""

SHUFFLES = (4, 12)
"""The fewest searches with shuffled times, and the most."""

ENOUGH, MOST_ROUNDS = 300, 30
"""Examples of each kind, and the most searches that are spent on true ones."""

ROOM = 20.0
"""Sigmas on each axis, for each injected source. More of them would hide each other."""

SNR_BORDERS = np.array([4, 6, 8, 10, 14, 20, 40, 100.0])
"""Of the classes of brightness, into which the injected sources fall evenly."""

MATCH = 3.0
"""Sigmas within which a track must lie of an injected one, at both ends."""


class Candidates(NamedTuple):
    """What a search lists."""

    tracks: NDArray
    stamps: NDArray
    snr: NDArray


Finder = Callable[[Search, Differences], Candidates]


class Injected(NamedTuple):
    """For each source."""

    snr: NDArray
    is_found: NDArray
    unit: float  # the amplitude at an snr of 1

    def completeness(self, is_listed: NDArray) -> NDArray:
        """Given which of those that were found are listed."""
        classes, count = np.digitize(self.snr, SNR_BORDERS) - 1, len(SNR_BORDERS) - 1
        counts = np.bincount(classes, minlength=count)
        listed = np.bincount(classes[self.is_found][is_listed], minlength=count)
        snr = np.sqrt(SNR_BORDERS[:-1] * SNR_BORDERS[1:])
        share = listed / np.where(counts > 0, counts, np.nan)
        return as_table(amplitude=self.unit * snr, snr=snr, count=counts, share=share)


def take_off_sure_tracks(search: Search, found: Differences) -> None:
    """In place. Their pieces would pass for artefacts once the times are shuffled."""
    fits = search.run(found, SURE_FALSE_ALARMS)
    places = search.plan.places(fits.tracks)
    add_sources(found.stack, places, -fits.amplitude, search.template)


def false_tracks(
    search: Search, found: Differences, find: Finder, rng: np.random.RandomState
) -> tuple[Candidates, int]:
    """Those of searches with shuffled times, and the number of these."""
    parts: list[Candidates] = []
    for done in range(1, SHUFFLES[1] + 1):
        plan = replace(search.plan, phases=rng.permutation(search.plan.phases))
        parts.append(find(replace(search, plan=plan), _copy(found)))
        if done >= SHUFFLES[0] and sum(len(each.snr) for each in parts) > ENOUGH:
            break
    return _joined(parts), len(parts)


def true_tracks(
    search: Search, found: Differences, find: Finder, rng: np.random.RandomState
) -> tuple[Candidates, Injected]:
    """The injected sources that are found again, and all that were injected."""
    plan, (n_frames, *shape) = search.plan, found.stack.shape
    count = int(np.clip(plan.size / (ROOM * plan.sigma) ** plan.ndim, 1, ENOUGH))
    unit = found.noise / np.sqrt(n_frames * np.sum(search.template**2))
    parts, snrs, are_found = [], [], []
    for _ in range(min(-(-ENOUGH // count), MOST_ROUNDS)):
        tracks, snr = _draw(search, shape, count, rng)
        signs = rng.choice([search.sign] if search.sign else [1, -1], count)
        copy = _copy(found)
        add_sources(
            copy.stack, plan.places(tracks), unit * signs * snr, search.template
        )
        in_sky = np.nan_to_num(copy.stack - found.stack).mean(axis=0)
        copy.stack[:] -= np.where(found.still == 0, 0, in_sky)
        listed = find(search, copy)
        ends = plan.places(listed.tracks[:, None] - tracks)[
            [plan.phases.argmin(), plan.phases.argmax()]
        ]
        is_near = np.linalg.norm(ends, axis=-1).max(axis=0) < MATCH * plan.sigma
        is_found = is_near.any(axis=0)
        if is_found.any():
            rows = is_near.argmax(axis=0)[is_found]
            parts.append(Candidates(*(each[rows] for each in listed)))
        snrs.append(snr)
        are_found.append(is_found)
    nothing = Candidates(*(each[:0] for each in listed))
    injected = Injected(np.concatenate(snrs), np.concatenate(are_found), unit)
    return _joined([nothing, *parts]), injected


def _draw(
    search: Search, shape: list[int], count: int, rng: np.random.RandomState
) -> tuple[NDArray, NDArray]:
    """Tracks among those that are tried, which stay in the frames; and their snr."""
    plan, last = search.plan, np.subtract(shape, 1)
    travels = plan.travels[rng.randint(len(plan.travels), size=count)]
    travels = travels + plan.step * rng.uniform(-0.5, 0.5, travels.shape) * (last > 0)
    room = np.minimum(abs(travels) / 2, last / 2)
    classes = rng.uniform(0, len(SNR_BORDERS) - 1, count)
    snr = np.exp(np.interp(classes, range(len(SNR_BORDERS)), np.log(SNR_BORDERS)))
    return np.column_stack([rng.uniform(room, last - room), travels]), snr


def _copy(found: Differences) -> Differences:
    """One that a search may change."""
    stack = new_stack(found.stack.shape)
    stack[:] = found.stack
    return replace(found, stack=stack, still=found.still.copy())


def _joined(parts: list[Candidates]) -> Candidates:
    return Candidates(*map(np.concatenate, zip(*parts, strict=True)))
