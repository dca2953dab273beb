"""What the filters make of single peaks: their sidelobes, and their own heights."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.drawing import make_palette, paint
from skshape._detection.forms import Forms
from skshape._detection.noise import Noise, Templates
from skshape._detection.peaks import select
from skshape._detection.pursuit.candidates import write_noise
from skshape._detection.query import Query, as_indices
from skshape._kernels.jit import jit_in_place, part

SIDELOBE_SHARE = 0.4
"""A candidate waits if greater ones explain this share of its height."""

UNASKED_WEIGHT = 0.5
"""What a candidate of the sign that was not asked for counts against a rival. In a
crowd a hollow responds as strongly as the peaks that make it, and they must win."""

WIDE_WEIGHT = 0.5
"""The same for one of any scale but the finest. It may be the blur of two narrow peaks,
whereas a narrow candidate that is really wide grows in its fit."""

BEYOND_FILTER = 2.0
"""Times the widest filter's width, from which that filter misses a peak's flat top."""

WIDE_FIT_SHARE = 0.5
"""The share of its fit's height and snr that such a peak is given: the fit was free to
choose a width, and noise gains by that."""


def take_in(query: Query, noise: Noise, residual: NDArray, new: NDArray) -> NDArray:
    """Take the candidates off the residual, the greatest first. Returns those taken.

    A filter answers a peak with a dip to either side, and each other filter answers it
    too. So a candidate whose response falls once the greater are off is left, to be
    seen again in the next round if it is real.
    """
    if not len(new):
        return new
    size = abs(new["height"]) / noise.filters.spread[new["frame"], new["filter"]]
    size[new["filter"] >= query.shapes.n_kinds] *= WIDE_WEIGHT
    size[~query.is_asked_for(new["height"])] *= UNASKED_WEIGHT
    new, is_taken = select(new, np.argsort(-size)), np.zeros(len(new), bool)
    _take_in(
        residual, noise.samples.locations, query.shapes.forms, noise.filters.kernels,
        new, SIDELOBE_SHARE, np.empty(len(new)), make_palette(), is_taken,
    )  # fmt: skip
    return select(new, is_taken)


@jit_in_place
def _take_in(
    residual: NDArray,
    locations: NDArray,
    forms: Forms,
    kernels: NDArray,
    new: NDArray,
    most_fall: float,
    before: NDArray,
    palette: NDArray,
    is_taken: NDArray,
) -> None:
    for p in range(len(new)):
        peak, frame = new[p], new[p]["frame"]
        kernel = kernels[frame, peak["filter"]]
        before[p] = _respond(kernel, peak["position"], residual[frame])
    for p in range(len(new)):
        peak, frame = new[p], new[p]["frame"]
        kernel, data = kernels[frame, peak["filter"]], residual[frame]
        fall = before[p] - _respond(kernel, peak["position"], data)
        if fall / peak["height"] < most_fall:
            paint(forms, peak, -peak["amplitude"], data, locations[frame], palette)
            is_taken[p] = True


@part
def _respond(kernel: NDArray, center: NDArray, values: NDArray) -> np.float32:
    """That of a kernel on the sample nearest the centre."""
    z = int(center[0] + 0.5) - kernel.shape[0] // 2
    y = int(center[1] + 0.5) - kernel.shape[1] // 2
    x = int(center[2] + 0.5) - kernel.shape[2] // 2
    total = np.float32(0)
    for i in range(max(z, 0), min(z + kernel.shape[0], values.shape[0])):
        for j in range(max(y, 0), min(y + kernel.shape[1], values.shape[1])):
            taps, line = kernel[i - z, j - y, max(-x, 0) :], values[i, j, max(x, 0) :]
            for m in range(min(len(taps), len(line))):
                total += taps[m] * line[m]
    return total


def read_again(noise: Noise, templates: Templates, peaks: NDArray) -> None:
    """Give each peak, in place, what the best filter reads with all the others off."""
    n_filters, at = len(templates.peaks), as_indices(peaks, noise.residual.shape)
    own = _own_responses(noise, peaks, at)
    each, white = np.arange(own.size), noise.white_at(at).repeat(n_filters)
    reading = noise.read(at.repeat(n_filters, 0), each % n_filters, white)
    amplitude = peaks["amplitude"].repeat(n_filters)
    height = reading.height + amplitude * own.ravel()
    snr = height * np.sign(amplitude) / reading.error
    threshold = np.where(amplitude > 0, *reading.thresholds)
    best = each[::n_filters] + (snr / threshold).reshape(own.shape).argmax(axis=1)
    peaks["height"], peaks["snr"] = height[best], snr[best]
    peaks["threshold"] = threshold[best]
    write_noise(peaks, reading, best)

    stretch = peaks["widths"] / templates.peaks["widths"][-1]
    is_wide = stretch[:, -noise.shapes.ndim :].min(axis=1) > BEYOND_FILTER
    if is_wide.any():
        by_fit = WIDE_FIT_SHARE * peaks["fit_snr"] * peaks["fit_noise"] / peaks["noise"]
        is_wide &= by_fit > peaks["snr"]
        peaks["snr"][is_wide] = by_fit[is_wide]
        peaks["height"][is_wide] = WIDE_FIT_SHARE * peaks["amplitude"][is_wide]


def _own_responses(noise: Noise, peaks: NDArray, at: NDArray) -> NDArray:
    """Each filter's response to each peak of height 1, at these samples."""
    kernels = noise.filters.kernels
    centred, canvas = select(peaks), np.empty(kernels.shape[2:], np.float32)
    centred["position"] += np.array(canvas.shape) // 2 - at[:, 1:]
    responses = np.empty((len(peaks), kernels.shape[1]))
    _write_own_responses(
        noise.shapes.forms, kernels.reshape(*kernels.shape[:2], -1), centred, canvas,
        np.arange(float(kernels.shape[-1])), make_palette(), responses,
    )  # fmt: skip
    return responses


@jit_in_place
def _write_own_responses(
    forms: Forms,
    kernels: NDArray,
    peaks: NDArray,
    canvas: NDArray,
    locations: NDArray,
    palette: NDArray,
    out: NDArray,
) -> None:
    values = canvas.reshape(canvas.size)
    for p in range(len(peaks)):
        for m in range(len(values)):
            values[m] = 0
        paint(forms, peaks[p], 1.0, canvas, locations, palette)
        for k in range(kernels.shape[1]):
            taps, total = kernels[peaks[p]["frame"], k], np.float32(0)
            for m in range(len(values)):
                total += taps[m] * values[m]
            out[p, k] = total
