"""Templates that are cut from signals, and the summaries of how they match others."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.bayes_factor import log_bayes
from skshape._signals.batch import Batch
from skshape._signals.matching import BEST, FLAT, SUMMARIES, match

DIFFERENCED_SHARE = 0.35
"""Of the templates: those that are cut from the signals' differences."""

STRIDES_PER_OCTAVE = 3
"""More would leave fewer templates to share each window's sums."""

BAR_WINDOWS = 48
"""Of one signal, among whose matches a template's bars are set."""

BAR_QUANTILES = ((0.8, 0.95), (0.5, 0.97))
"""The ranges from which those are drawn: for the correlation, and for the amplitude."""

MOST_ALIKE = 0.999
"""A correlation counts as no higher. A template matches its own source without
bound."""


class Bank(NamedTuple):
    """A row for each template. Those that share their windows follow each other."""

    templates: NDArray  # of mean 0 and norm 1
    strides: NDArray
    channels: NDArray
    are_differenced: NDArray
    bars: NDArray  # (templates, 2)

    @classmethod
    def draw(
        cls, batch: Batch, count: int, width: int, rng: np.random.RandomState
    ) -> Self:
        """At random, with strides from 1 to the signals' usual length."""
        length = np.median(np.maximum(batch.stops - batch.starts, 1))
        width = int(min(width, max(length - 1, 1)))
        keys = _draw_keys(count, len(batch.values), length, width, rng)
        strides, channels, is_differenced = keys[:, np.lexsort(keys)]
        bank = cls(
            np.empty((count, width), np.float32),
            strides,
            channels,
            is_differenced > 0,
            np.empty((count, 2), np.float32),
        )
        for rows, own in bank._groups(batch):
            shape, stride = (rows.stop - rows.start, width), strides[rows.start]
            templates = _random_windows(own, stride, (shape[0], 1, width), rng)[:, 0]
            bank.templates[rows] = templates / _norms(templates)[:, None]
            windows = _random_windows(own, stride, (shape[0], BAR_WINDOWS, width), rng)
            amplitudes = np.vecdot(windows, bank.templates[rows, None])
            for k, values in enumerate([amplitudes / _norms(windows), amplitudes]):
                ranks = (BAR_WINDOWS * rng.uniform(*BAR_QUANTILES[k], shape[0])).astype(
                    int
                )
                bank.bars[rows, k] = np.sort(values)[np.arange(shape[0]), ranks]
        return bank

    def summarize(self, batch: Batch) -> NDArray:
        """With the axes (signal, summary, template); 0 where a signal is too short."""
        count, width = self.templates.shape
        out = np.zeros((batch.values.shape[1], len(SUMMARIES), count), np.float32)
        for rows, own in self._groups(batch):
            stride = self.strides[rows.start]
            out[..., rows] = match(own, stride, self.templates[rows], self.bars[rows])
        r = out[:, BEST].clip(-MOST_ALIKE, MOST_ALIKE).astype(float).ravel()
        scores = np.empty(len(r))
        log_bayes(
            r, np.sqrt(1 - r * r), np.full(len(r), max(width - 2.0, 1)), 1, scores
        )
        out[:, BEST] = scores.reshape(len(out), count)
        return out

    def _groups(self, batch: Batch) -> Iterator[tuple[slice, Batch]]:
        """The templates that share their windows, and the one channel that they see."""
        keys = np.array([self.strides, self.channels, self.are_differenced])
        starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0)).tolist()
        kinds = {False: batch, True: batch.differenced()}
        for start, stop in itertools.pairwise([*starts, len(self.strides)]):
            own, channel = kinds[self.are_differenced[start]], self.channels[start]
            yield slice(start, stop), Batch(*(array[channel] for array in own))


def _draw_keys(
    count: int, n_channels: int, length: float, width: int, rng: np.random.RandomState
) -> NDArray:
    """Each template's stride, channel and differencing, evenly spread."""
    numbers = np.arange(count)
    shares = (numbers + rng.rand()) / count
    is_differenced = (shares < DIFFERENCED_SHARE) & (length > width)
    shares = np.where(
        shares < DIFFERENCED_SHARE,
        shares / DIFFERENCED_SHARE,
        (shares - DIFFERENCED_SHARE) / (1 - DIFFERENCED_SHARE),
    )
    octaves = shares * np.log2(max((length - 2) / max(width - 1, 1), 1))
    octaves = np.floor(STRIDES_PER_OCTAVE * octaves) / STRIDES_PER_OCTAVE
    return np.array(
        [(2**octaves + 1e-9).astype(int), numbers % n_channels, is_differenced]
    )


def _random_windows(
    batch: Batch, stride: int, shape: tuple[int, int, int], rng: np.random.RandomState
) -> NDArray:
    """For each of some signals that are long enough, some windows less their means."""
    room = batch.stops - batch.starts - (shape[2] - 1) * stride
    signals = rng.choice(np.flatnonzero(room >= min(room.max(), 1)), (shape[0], 1))
    firsts = batch.starts[signals] + (rng.rand(*shape[:2]) * room[signals]).astype(int)
    at = (firsts[..., None] + stride * np.arange(shape[2])).clip(
        0, batch.values.shape[1] - 1
    )
    windows = batch.values[signals[..., None], at]
    return windows - windows.mean(axis=-1, keepdims=True)


def _norms(windows: NDArray) -> NDArray:
    return np.sqrt(np.vecdot(windows, windows) + FLAT)
