"""Parting pairs that are too close for the filter, but have a sag between them."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from sklearn.utils import gen_batches

from skshape._detection.fitting import Fitter
from skshape._detection.look import Look
from skshape._detection.profile import directions
from skshape._execution.workspace import Workspace

_STEPS = np.linspace(-2.5, 2.5, 31)  # along a line through a peak, in its own sigmas
# Two peaks also fit a saturated or oval one better than one does, but that has no sag.
_SAG = 0.02  # of the peak; the sag must exceed it by twice the noise
_MISFIT = 0.8  # the most that a pair may leave of the single peak's misfit
_BATCH = 128  # peaks, whose lines are held at once


def part_blends(
    peaks: NDArray, fitter: Fitter, look: Look, share: float, work: Workspace
) -> NDArray:
    """The table, with a pair in place of each broad peak that is really two."""
    rows = np.flatnonzero(peaks["free"] & (peaks["snr"] > 1.5 * peaks["threshold"]))
    if not len(rows):
        return peaks
    residual = fitter.residual(peaks, work)
    batches = [
        _find_sags(peaks[rows[batch]], residual, fitter.profile.sigma)
        for batch in gen_batches(len(rows), _BATCH)
    ]
    sag, summits = map(np.concatenate, zip(*batches, strict=True))
    white = look.white.at(peaks["position"][rows])
    is_deep = sag > _SAG * abs(peaks["amplitude"][rows]) + 2 * white
    if not is_deep.any():
        return peaks
    rows, sag, summits = rows[is_deep], sag[is_deep], summits[is_deep]

    halves = peaks[rows.repeat(2)]
    halves["position"] = summits.reshape(-1, residual.ndim)
    halves["width"] *= 0.6
    pairs = fitter.try_out(halves, np.delete(peaks, rows), look).reshape(-1, 2)
    whole = peaks[rows, None]
    holds = pairs["response"] * whole["response"] > 0
    holds &= pairs["snr"] > pairs["threshold"]
    holds &= pairs["misfit"] < sag[:, None] / 2  # noise may be greater on a peak
    holds &= pairs["misfit"] < _MISFIT * whole["misfit"]
    parted = holds.all(axis=1)
    pairs["stale"] = True
    peaks = np.concatenate([peaks, pairs[parted].ravel()])
    keep = ~np.isin(np.arange(len(peaks)), rows[parted])
    return fitter.add(peaks, keep, peaks[:0], look, share)


def _find_sags(
    peaks: NDArray, residual: NDArray, sigma: NDArray
) -> tuple[NDArray, NDArray]:
    """The deepest sag on any line through each peak, and the summits either side."""
    offsets = directions(residual.ndim)[:, None] * _STEPS[:, None] * sigma
    # The axes are: peak, line, step and coordinate.
    position, span, width, amplitude = (
        peaks[name][:, None, None]
        for name in ("position", "span", "width", "amplitude")
    )
    points = position + span[..., None] * offsets
    lines = map_coordinates(residual, np.moveaxis(points, -1, 0), order=1, cval=np.nan)
    # The peak is put back without its neighbours; a Gaussian is near enough for that.
    lines += amplitude * np.exp(-((_STEPS * span / width) ** 2) / 2)
    lines *= np.sign(amplitude)
    lines = (lines[..., 2:] + lines[..., 1:-1] + lines[..., :-2]) / 3

    before = np.fmax.accumulate(lines, axis=-1)
    after = np.fmax.accumulate(lines[..., ::-1], axis=-1)[..., ::-1]
    sags = np.nan_to_num(np.minimum(before, after) - lines).reshape(len(peaks), -1)
    each = np.arange(len(peaks))
    line, step = np.unravel_index(sags.argmax(axis=1), lines.shape[1:])
    tops = np.stack([before[each, line, step], after[each, line, step]], axis=1)
    steps = 1 + (lines[each, line, None] == tops[..., None]).argmax(axis=-1)
    return sags.max(axis=1), points[each[:, None], line[:, None], steps]
