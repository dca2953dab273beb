"""Where a peak might be: the extremes of the filters' responses."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.noise import Noise, Templates
from skshape._detection.noise.model import Reading
from skshape._detection.peaks import peak_table, select
from skshape._detection.query import as_indices
from skshape._kernels.jit import inline, jit_in_place

NEGLIGIBLE = 0.01
"""Of the white noise: the height below which a peak is not taken off the residual."""


def find_candidates(noise: Noise, templates: Templates, share: float = 1) -> NDArray:
    """The maxima and minima beyond a share of the threshold, as peaks."""
    at, k = _extremes(noise, share)
    if not len(k):
        return peak_table(0)
    new = as_peaks(noise, templates, at, k)
    read_at(noise, new)
    return select(new, new["snr"] > share * new["threshold"])


def extremes_as_peaks(noise: Noise, templates: Templates) -> NDArray:
    """All that might be candidates, without a look at the noise around them."""
    return as_peaks(noise, templates, *_extremes(noise, 1))


def _extremes(noise: Noise, share: float) -> tuple[NDArray, NDArray]:
    """The frame and the sample of each, and its filter."""
    found = find_extremes(noise.responses, noise.scaled, share * noise.least_heights)
    frame, k, *index = np.unravel_index(found, noise.responses.shape)
    return np.column_stack([frame, *index]), k


def as_peaks(noise: Noise, templates: Templates, at: NDArray, k: NDArray) -> NDArray:
    """Those of the filters `k` at these frames and samples."""
    new = select(templates.peaks, k)
    new["frame"], new["filter"], new["start_widths"] = at[:, 0], k, new["widths"]
    new["position"] = new["start_position"] = at[:, 1:]
    new["amplitude"] = new["height"] = noise.responses[at[:, 0], k, *at[:, 1:].T]
    new["is_position_free"] = new["is_width_free"] = new["needs_fit"] = True
    return new


def write_noise(peaks: NDArray, reading: Reading, rows: NDArray) -> None:
    """Give the peaks the noise that these rows of a reading found."""
    peaks["noise"], peaks["grain"] = reading.noise[rows], reading.grain[rows]
    peaks["smooth_share"] = reading.smooth_share[rows]


def read_at(noise: Noise, peaks: NDArray) -> None:
    """Give each peak, in place, what its filter reads of the residual where it lies."""
    at = as_indices(peaks, noise.residual.shape)
    reading = noise.read(at, peaks["filter"], noise.white_at(at))
    peaks["height"], peaks["snr"] = reading.height, abs(reading.height) / reading.error
    peaks["threshold"] = np.where(reading.height > 0, *reading.thresholds)
    write_noise(peaks, reading, np.arange(len(peaks)))
    usual = noise.samples.white_noise[peaks["frame"]]
    peaks["negligible"] = NEGLIGIBLE * np.minimum(peaks["noise"], usual)


def between_samples(response: NDArray, at: NDArray) -> NDArray:
    """The positions of a stack's extremes at these frames and indices, by parabolas."""
    positions, last = at[:, 1:].astype(float), np.subtract(response.shape, 1)
    for axis, step in enumerate(np.eye(4, dtype=int)[1:]):
        before = response[*np.maximum(at - step, 0).T]
        after = response[*np.minimum(at + step, last).T]
        bend = 2 * response[*at.T] - before - after
        positions[:, axis] += (after - before) / np.where(bend == 0, np.inf, 2 * bend)
    return positions.clip(at[:, 1:] - 0.5, at[:, 1:] + 0.5)


def find_extremes(responses: NDArray, scaled: NDArray, least: NDArray) -> NDArray:
    """Flat indices of the maxima and minima at which `scaled` is beyond `least`.

    The last three axes are a frame's, and `least` has the others. Of equal neighbours
    the first wins.
    """
    shape, least = (-1, *responses.shape[-3:]), least.astype(np.float32).ravel()
    found = np.empty(responses.size // 16, np.int64)  # enough, but for the roughest
    layers = responses.reshape(shape), scaled.reshape(shape)
    while (count := _list_extremes(*layers, least, found)) > len(found):
        found = np.empty(count, np.int64)
    return found[:count]


@jit_in_place
def _list_extremes(
    layers: NDArray, scaled: NDArray, least: NDArray, found: NDArray
) -> int:
    """Write as many as there is room for, and count them all."""
    count, (n_layers, n0, n1, n2) = 0, layers.shape
    for layer in range(n_layers):
        for a in range(n0):
            for b in range(n1):
                row, start = scaled[layer, a, b], ((layer * n0 + a) * n1 + b) * n2
                for c in range(n2):
                    if abs(row[c]) > least[layer] and _is_extreme(
                        layers[layer], a, b, c
                    ):
                        if count < len(found):
                            found[count] = start + c
                        count += 1
    return count


@inline
def _is_extreme(values: NDArray, a: int, b: int, c: int) -> bool:
    n0, n1, n2 = values.shape
    own, row = values[a, b, c], values[a, b]
    if (row[max(c - 1, 0)] - own) * (row[min(c + 1, n2 - 1)] - own) < 0:
        return False  # it is on a slope, as most are
    sign = 1.0 if own > 0 else -1.0
    for i in range(max(a - 1, 0), min(a + 2, n0)):
        for j in range(max(b - 1, 0), min(b + 2, n1)):
            for k in range(max(c - 1, 0), min(c + 2, n2)):
                rise = sign * (values[i, j, k] - own)
                is_earlier = ((i - a) * 3 + j - b) * 3 + k - c < 0
                if rise > 0 or (rise == 0 and is_earlier):
                    return False
    return True
