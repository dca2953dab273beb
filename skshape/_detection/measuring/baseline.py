"""The baseline: the level of the data outside the apertures, carried across them."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._detection.background import Mesh
from skshape._detection.background.whittaker import penalty_bands, solve
from skshape._detection.binning import interpolated
from skshape._detection.measuring.apertures import Apertures
from skshape._detection.noise import Noise
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.shapes import WINDOW_REACH

SKY_CELL, LEAST_SKY_CELL = 3.0, 6
"""Widths to a cell of the sky, and at least samples."""

SKY_TAPS = 1 / (1 + (np.arange(-5, 6) / 1.7) ** 2) ** 2
"""The cells' weights in the sky at the middle one. Far ones matter only in a crowd."""

COVERED_WEIGHT = 1e-4
"""What a sample in an aperture counts for the sky, where there is no other."""

STIFFNESS = 0.75
"""Of a line's baseline, in radii of the aperture nearby. A stiffer one would cut across
a step under the line, and a softer one would carry the noise at its ends into it."""

CHORD_WEIGHT = 0.005
"""With which it is drawn to a straight line across the apertures. That holds it where
they join up over some 40 widths, and leaves it free to bend under a single one."""

END_WEIGHT = 3.0
"""Of the data's first and last cell, if an aperture covers it. The baseline would else
leave a curved ground there, on a straight line."""

OFF_ERRORS, OFF_WEIGHT = 2.0, 0.02
"""Standard errors toward the peaks' side at which a cell counts half, as it may hold a
peak that was not found; and what it counts at the least."""

OFF_BIAS = 0.13
"""Standard errors by which such weights would lower the baseline in Gaussian noise."""

ONE_SIDED = 0.5
"""Of their sizes: by how much peaks must outweigh dips for the baseline to lie
under."""

PASSES = 4
"""Each weighs the cells by the last one's baseline."""


def move_to_baseline(
    noise: Noise, fitter: Fitter, peaks: NDArray, apertures: Apertures, claims: NDArray
) -> None:
    """Make the fitter's background the baseline, in place. Its residual follows."""
    samples, residual, background = fitter.samples, fitter.residual, fitter.background
    if samples.zero is not None:
        residual += background
        background[:] = samples.zero[:, None, None, None]
        residual -= background
        return
    if fitter.shapes.ndim == 1:
        mesh, levels = _under_lines(noise, fitter, peaks, apertures, claims)
    else:
        mesh, levels = _under_spots(fitter, claims)
    mesh.move(levels, samples.locations, residual, background)


def _under_spots(fitter: Fitter, claims: NDArray) -> tuple[Mesh, NDArray]:
    """The residual's mean around each cell. With sky on all sides, slopes cancel."""
    sizes = np.maximum(SKY_CELL * fitter.shapes.window_widths, LEAST_SKY_CELL)
    mesh = Mesh.make(claims.shape, sizes)
    weights = (claims == 0).astype(np.float32)
    weights += np.float32(COVERED_WEIGHT)
    if fitter.samples.has_weights:
        weights *= fitter.samples.weights
    means, masses = mesh.means(fitter.residual, weights)
    sums = np.array([means * masses, masses])
    for axis in mesh.axes:
        sums = ndimage.correlate1d(sums, SKY_TAPS, axis, mode="constant")
    return mesh, sums[0] / np.maximum(sums[1], np.finfo(np.float32).tiny)


def _under_lines(
    noise: Noise, fitter: Fitter, peaks: NDArray, apertures: Apertures, claims: NDArray
) -> tuple[Mesh, NDArray]:
    """Whittaker's smoother through the free cells, less the background.

    The ground is the data less the fitted peaks. A cell in an aperture joins the free
    ones if its data lie beyond the baseline, on the other side from the peaks.
    """
    samples, shapes = fitter.samples, fitter.shapes
    width = shapes.sigma[-1] * shapes.bell[:, -1].max()
    mesh = Mesh.make(claims.shape, np.full(3, max(width, 1)))
    size = mesh.sizes[-1]

    def means(stack: NDArray) -> NDArray:
        return mesh.means(stack, samples.weights)[0][:, 0, 0]

    ground, masses = (
        each[:, 0, 0] for each in mesh.means(fitter.residual, samples.weights)
    )
    centers = (np.arange(ground.shape[1]) + 0.5) * size - 0.5
    trend = interpolated(fitter.background[:, 0, 0].astype(float), centers, 1)
    ground, data = ground + trend, means(samples.values - fitter.background) + trend
    masses, is_covered = masses / size, means(claims) > 0
    power = np.exp(noise.spectrum.log_at(np.zeros(1)))
    error = np.sqrt(power / size / np.maximum(masses, 1e-9))
    radii = _radii_nearby(peaks, apertures, ground.shape, size, WINDOW_REACH * width)
    penalty = penalty_bands(STIFFNESS * radii / size, 2)
    side = _side(peaks, len(ground))[:, None]

    is_free, is_beyond = ~is_covered & (masses > 0), np.zeros(ground.shape, bool)
    level, weights, ends = ground, masses * is_free, _ends(masses > 0)
    for _ in range(PASSES):
        weights[ends & is_covered] = END_WEIGHT
        target = np.where(is_beyond, data, ground)
        chords = _bridged(np.where(is_free, level, target), is_free | is_beyond | ends)
        pull = np.where(is_free | is_beyond, 0, CHORD_WEIGHT)
        level = solve(penalty, weights + pull, weights * target + pull * chords)
        z = (ground - level) / (OFF_ERRORS * error)
        z = np.where(side == 0, z, np.maximum(side * z, 0))
        is_beyond |= is_covered & (side * (level - data) > error)
        weights = masses * np.where(
            is_beyond, 1, is_free * (OFF_WEIGHT + 1 / (1 + z**2))
        )
    level += side * OFF_BIAS * np.sqrt(power / size)
    return mesh, (level - trend)[:, None, None]


def _radii_nearby(
    peaks: NDArray,
    apertures: Apertures,
    shape: tuple[int, ...],
    size: float,
    least: float,
) -> NDArray:
    """For each cell of this size: the widest aperture's, within two of its radii."""
    radii = apertures.radii * apertures.widths[:, 2:]
    nearby, means = np.full(shape, least), radii.mean(axis=1)
    for k in np.flatnonzero(peaks["is_true"] & (means > 1.5 * least)):
        start, stop = (peaks["position"][k, -1] + 2 * radii[k] * [-1, 1]) / size
        cells = nearby[peaks["frame"][k], max(int(start), 0) : int(stop) + 1]
        np.maximum(cells, means[k], out=cells)
    return nearby


def _side(peaks: NDArray, n_frames: int) -> NDArray:
    """For each frame, 1 if it has mostly peaks, -1 if mostly dips, and else 0."""
    sizes = np.where(peaks["is_true"], peaks["amplitude"] * peaks["widths"][:, -1], 0)
    net, whole = (np.bincount(peaks["frame"], s, n_frames) for s in (sizes, abs(sizes)))
    return np.where(abs(net) > ONE_SIDED * whole, np.sign(net), 0)


def _ends(is_present: NDArray) -> NDArray:
    """Mask of the first and the last cell that each line has."""
    ends, lines = np.zeros_like(is_present), np.arange(len(is_present))
    ends[lines, is_present.argmax(axis=1)] = True
    ends[lines, -1 - is_present[:, ::-1].argmax(axis=1)] = True
    return ends


def _bridged(values: NDArray, is_known: NDArray) -> NDArray:
    """With straight lines between the known ones, of all rows joined end to end."""
    known = np.flatnonzero(is_known)
    return np.interp(np.arange(values.size), known, values.flat[known]).reshape(
        values.shape
    )
