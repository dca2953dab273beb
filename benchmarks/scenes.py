"""Made-up scenes whose answer anyone can see in a plot, each for a kind of input.

`SCENES` maps a name to a function of a random generator, and `judge` tries one. The
noise has a standard deviation of 1 unless a scene makes its own.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from scipy.special import j1

from skshape import detect
from skshape.metrics import match_positions

SCENES = {}
AREA_TOLERANCE = 0.15


class Scene(NamedTuple):
    data: np.ndarray
    true: np.ndarray
    tolerance: float
    call: dict  # the arguments of `detect`
    areas: np.ndarray | None = None  # a peak is found only if it has its own


class Verdict(NamedTuple):
    holds: bool
    found: int
    wanted: int
    extra: int


def positions(rows):
    """The positions in a table from `detect`, of shape (k, ndim)."""
    names = [name for name in rows.dtype.names if name.startswith("position_")]
    return np.column_stack([rows[name] for name in names])


def judge(make, draws=4, seed=0):
    """A scene holds with 95% found, and extra rows of 3% and one in two draws."""
    found = wanted = extra = 0
    for rng in np.random.default_rng(seed).spawn(draws):
        data, true, tolerance, call, areas = make(rng)
        rows = detect(data, **call)
        i, j = match_positions(true, rows, tolerance)
        wanted, extra = wanted + len(true), extra + len(rows) - len(i)
        if areas is not None:
            i = i[abs(rows["area"][j] / areas[i] - 1) < AREA_TOLERANCE]
        found += len(i)
    holds = found >= 0.95 * wanted and extra <= (draws + 1) // 2 + 0.03 * wanted
    return Verdict(holds, found, wanted, extra)


def scene(make):
    SCENES[make.__name__.replace("_", " ")] = make
    return make


def normal(squared):
    return np.exp(-squared / 2)


def lorentz(squared):
    return 1 / (1 + squared / np.log(4))


def moffat(squared):
    return (1 + squared / 5) ** -3


def disc(squared):
    return np.where(squared < 1, 1.0, 0.0)


def paint(shape, centers, heights, sigma, profile=normal):
    """Peaks with this profile of the squared distance in sigmas."""
    canvas = np.zeros(shape)
    for center, height, width in zip(
        centers, *np.broadcast_arrays(heights, sigma, centers[:, 0])[:2], strict=True
    ):
        offsets = (np.arange(n) - c for n, c in zip(shape, center, strict=True))
        squared = reduce(np.add.outer, [(offset / width) ** 2 for offset in offsets])
        canvas += height * profile(squared)
    return canvas


def scattered(rng, shape, step, jitter):
    """A point near the middle of each cell of a grid."""
    cells = np.argwhere(np.ones(np.floor_divide(shape, step)))
    return (cells + 0.5) * step + rng.uniform(-jitter, jitter, cells.shape)


def observed(rng, clean, true, tolerance, **call):
    return Scene(rng.normal(clean), true, tolerance, call)


def blank(data, sigma):
    return Scene(data, np.empty((0, data.ndim)), 1, {"sigma": sigma})


def smooth(rng, shape, width):
    values = gaussian_filter(rng.normal(size=shape), width)
    return values / values.std()


# Peaks that must not be lost.


@scene
def two_peaks_that_fill_the_record(rng):
    at = rng.uniform(28, 36) + np.array([[0], [14]])
    return observed(rng, paint((80,), at, [70, 90], 4), at, 2, sigma=4)


@scene
def record_cropped_to_its_peak(rng):
    at = scattered(rng, (30,), 30, 2)
    return observed(rng, paint((30,), at, 200, 5), at, 2, sigma=5)


@scene
def pulses_five_sigma_apart(rng):
    at = scattered(rng, (1000,), 20, 1.5)
    clean = paint((1000,), at, rng.uniform(40, 60, len(at)), 4)
    return observed(rng, clean, at, 2.5, sigma=4)


@scene
def burst_in_a_quiet_record(rng):
    at = 2500 + scattered(rng, (1000,), 20, 1.5)
    clean = paint((5000,), at, rng.uniform(30, 60, len(at)), 4)
    return observed(rng, clean, at, 2.5, sigma=4)


@scene
def lattice_of_atoms(rng):
    at = scattered(rng, (80, 80), 8, 0.4)
    return observed(rng, paint((80, 80), at, 35, 1.6), at, 1.5, sigma=1.6)


@scene
def wave_of_unknown_width(rng):
    period = rng.integers(50, 70)
    clean = 50 * np.sin(np.pi * np.arange(15 * period) / period) ** 2
    return observed(rng, clean, scattered(rng, clean.shape, period, 0), 5)


@scene
def broad_peak_of_unknown_width(rng):
    at = scattered(rng, (3000,), 3000, 300)
    return observed(rng, paint((3000,), at, 12, 180), at, 20)


@scene
def staircase(rng):
    at = scattered(rng, (600,), 60, 10).round() + 0.5
    clean = rng.uniform(6, 12, len(at)) @ (np.arange(600) > at)
    return observed(rng, clean, at, 2, sigma=2, template="step")


@scene
def counts_without_background(rng):
    at = scattered(rng, (2000,), 250, 40)
    counts = rng.poisson(paint((2000,), at, rng.uniform(10, 20, len(at)), 4))
    return Scene(counts, at, 3, {"sigma": 4})


@scene
def stars_and_a_dead_column(rng):
    at = scattered(rng, (120, 120), 30, 5)
    image = rng.normal(800 + paint((120, 120), at, 10, 1.5))
    image[:, 60] = image[:2] = 0
    return Scene(image, at, 2, {"sigma": 1.5})


@scene
def faint_star_beside_a_bright_one(rng):
    turn = np.exp(2j * np.pi * rng.random())
    at = 48 + np.outer([0, 22], [turn.real, turn.imag])
    clean = paint((96, 96), at, [15_000, 15], 1.5, moffat)
    return observed(rng, clean, at, 2, sigma=1.5)


@scene
def spots_on_texture(rng):
    at = scattered(rng, (140, 140), 35, 8)
    clean = 35 * smooth(rng, (140, 140), 5) + paint((140, 140), at, 30, 1.3)
    return observed(rng, clean, at, 2, sigma=1.3)


@scene
def a_few_spots_four_times_as_bright(rng):
    at, heights = scattered(rng, (144, 144), 24, 6), rng.uniform(17, 23, 36)
    heights[rng.choice(36, 4, replace=False)] *= 4
    clean = paint((144, 144), at, heights, 1.5)
    return observed(rng, clean, at, 2, sigma=1.5, min_amplitude="auto")


@scene
def peaks_in_growing_noise(rng):
    at, level = scattered(rng, (4000,), 400, 50), np.geomspace(1, 20, 4000)
    clean = paint((4000,), at, 8 * level[at[:, 0].astype(int)], 4)
    return Scene(rng.normal(clean, level), at, 3, {"sigma": 4})


@scene
def peaks_in_smooth_noise(rng):
    at = scattered(rng, (4000,), 800, 60)
    data = smooth(rng, 4000, 4) + paint((4000,), at, np.geomspace(12, 250, 5), 4)
    return Scene(data, at, 3, {"sigma": 4})


@scene
def foci_in_bright_cells(rng):
    cells = scattered(rng, (170, 170), 85, 3)
    turns = rng.uniform(0, 7, (4, 1)) + np.array([0, 2, 4])
    spokes = np.stack([np.cos(turns), np.sin(turns)], axis=-1)
    at = (cells[:, None] + rng.uniform(10, 24, (4, 3, 1)) * spokes).reshape(-1, 2)
    glow = gaussian_filter(paint((170, 170), cells, 150, 32, disc), 1.2)
    counts = rng.poisson(20 + glow + paint((170, 170), at, 110, 1.4))
    return Scene(counts, at, 1.5, {"sigma": 1.4})


@scene
def spots_across_a_seam(rng):
    at = scattered(rng, (150, 150), 30, 4)
    clean = paint((150, 150), at, 12, 1.5)
    clean[:, 70:] += 40
    return observed(rng, clean, at, 1.5, sigma=1.5)


@scene
def spots_in_a_steep_bowl(rng):
    at, (rows, columns) = scattered(rng, (150, 150), 37, 6), np.indices((150, 150))
    bowl = 0.3 * (rows - 40) ** 2 + 0.1 * (columns - 90) ** 2
    return observed(rng, bowl + paint((150, 150), at, 12, 1.5), at, 1.5, sigma=1.5)


@scene
def lines_on_a_falling_continuum(rng):
    at, continuum = scattered(rng, (3000,), 500, 80), 4000 * np.exp(-np.r_[:3000] / 500)
    counts = rng.poisson(continuum + 10 + paint((3000,), at, 400, 8))
    return Scene(counts, at, 4, {"sigma": 8})


@scene
def peaks_between_jumps(rng):
    at, levels = scattered(rng, (2400,), 300, 30), np.repeat([0, 60, -900, -880], 600)
    return observed(rng, levels + paint((2400,), at, 15, 4), at, 2, sigma=4)


@scene
def spikes_on_a_slow_wave(rng):
    at, wave = scattered(rng, (3000,), 200, 60), 40 * np.sin(np.r_[:3000] / 7)
    return observed(rng, wave + paint((3000,), at, 50, 1.2), at, 1.5, sigma=1.2)


@scene
def discs_of_unlike_sizes(rng):
    at = scattered(rng, (200, 200), 40, 3)
    discs = paint((200, 200), at, 40, rng.choice([3.5, 10], 25), disc)
    return observed(rng, gaussian_filter(discs, 1), at, 1, sigma=2, scales=[1, 2, 4])


@scene
def bright_spots_among_many_faint_ones(rng):
    at, faint = scattered(rng, (200, 200), 50, 12), scattered(rng, (200, 200), 9, 1.5)
    clean = paint((200, 200), faint, rng.exponential(25, len(faint)), 1.3)
    clean += paint((200, 200), at, rng.uniform(700, 1100, 16), 1.3)
    return observed(rng, clean, at, 1.5, sigma=1.3, min_amplitude="auto")


# One row for one event.


@scene
def tall_tailing_peak(rng):
    at = rng.uniform(500, 700, (1, 1))
    clean = lfilter([1], [1, -0.93], paint((1400,), at, 2e4, 5))
    return observed(rng, clean, np.c_[[clean.argmax()]], 5, sigma=7)


@scene
def stars_with_rings(rng):
    def airy(squared):
        radius = np.sqrt(squared) + 1e-9
        return (2 * j1(radius) / radius) ** 2

    at = scattered(rng, (120, 120), 60, 8)
    counts = rng.poisson(30 + paint((120, 120), at, 2e4, 1.3, airy))
    return Scene(counts, at, 1, {"sigma": 1.7})


@scene
def faint_photon_spots(rng):
    at = scattered(rng, (210, 210), 30, 5)
    counts = rng.poisson(0.02 + paint((210, 210), at, rng.uniform(2, 5, 49), 2))
    return Scene(counts, at, 2.5, {"sigma": 2})


@scene
def tailing_peaks(rng):
    starts = scattered(rng, (1500,), 500, 40)
    clean = lfilter([1], [1, -np.exp(-1 / 20)], paint((1500,), starts, 50, 7))
    tops = clean.reshape(3, 500).argmax(axis=1) + 500 * np.arange(3)
    return observed(rng, clean, tops[:, None], 10, sigma=10)


@scene
def lorentzian_lines(rng):
    at = scattered(rng, (1800,), 360, 50)
    clean = paint((1800,), at, np.geomspace(12, 2500, 5), 4, lorentz)
    return observed(rng, clean, at, 3, sigma=4)


@scene
def saturated_peaks(rng):
    at = scattered(rng, (1600,), 400, 50)
    data = rng.normal(paint((1600,), at, np.geomspace(30, 10_000, 4), 4))
    return Scene(data.clip(max=60), at, 2, {"sigma": 4})


# Nothing to find.


@scene
def dips_alone(rng):
    at = np.array([[250], [285], [600], [625], [655]]) + rng.uniform(-2, 2, (5, 1))
    return blank(rng.normal(paint((1000,), at, -70, 4)), 4)


@scene
def sparse_counts_with_a_gain(rng):
    return blank(2.3 * rng.poisson(0.01, (160, 160)), 1.5)


@scene
def clipped_noise(rng):
    return blank(rng.normal(size=(160, 160)).clip(1.5), 1.5)


@scene
def heavy_tailed_noise(rng):
    return blank(rng.standard_t(3, 8000), 4)


@scene
def random_walk(rng):
    return blank(rng.normal(size=5000).cumsum(), 5)


@scene
def periodogram(rng):
    at = scattered(rng, (6000,), 1000, 200)
    real, imaginary = rng.normal(paint((6000,), at, 8, 4)), rng.normal(size=6000)
    return Scene(real**2 + imaginary**2, at, 4, {"sigma": 3})


# Everyday traces.


@scene
def breathing_trace(rng):
    t = np.arange(2400)
    depth = 30 + 15 * np.sin(t / 170 + rng.uniform(0, 6))
    tops = np.arange(40, 2400, 80)[:, None]
    return observed(rng, -depth * np.cos(2 * np.pi * t / 80), tops, 10, sigma=14)


@scene
def dense_bright_train(rng):
    at = scattered(rng, (1600,), 32, 4)
    return observed(
        rng, paint((1600,), at, rng.uniform(100, 300, 50), 4), at, 2, sigma=4
    )


@scene
def meter_idling_at_zero(rng):
    at = scattered(rng, (3000,), 500, 100)
    clean = paint((3000,), at, 80, 12)
    return Scene(rng.normal(clean, np.where(clean > 1, 1, 0)) * (clean > 1), at, 5, {})


@scene
def no_noise(rng):
    at = scattered(rng, (1200,), 200, 40)
    return Scene(paint((1200,), at, rng.uniform(1, 9, 6), 5), at, 0.5, {"sigma": 5})


@scene
def like_pairs(rng):
    at = scattered(rng, (2400,), 300, 40)
    at = np.r_[at, at + 14]
    return observed(rng, paint((2400,), at, 30, 4), at, 2, sigma=4)


@scene
def faint_peaks_beside_high_jumps(rng):
    jumps = scattered(rng, (3000,), 500, 50)
    at = np.r_[jumps - 24, jumps + 24]
    level = (np.arange(3000) > jumps).T @ rng.choice([-300, 300], 6)
    return observed(rng, level + paint((3000,), at, 10, 4), at, 2, sigma=4)


@scene
def hot_pixels_on_stars(rng):
    at = scattered(rng, (150, 150), 30, 5)
    clean = paint((150, 150), at, 15, 1.8)
    clean[*(at + np.array([2, 1])).round().astype(int).T] += 300
    return observed(rng, clean, at, 1, sigma=1.8)


@scene
def fill_values(rng):
    at = scattered(rng, (3000,), 300, 20)
    data = rng.normal(paint((3000,), at, 8, 4))
    data[(at.astype(int) + np.arange(25, 45)).ravel()] = -999
    return Scene(data, at, 3, {"sigma": 4})


@scene
def star_that_bleeds(rng):
    at = scattered(rng, (160, 160), 40, 4)
    clean = paint((160, 160), at, np.where(np.arange(16) == 5, 1e5, 30), 1.5)
    clean[25:95, round(at[5, 1]) :][:, :2] = 1e4
    return Scene(rng.normal(clean).clip(max=5000), at, 1.5, {"sigma": 1.5})


@scene
def sharp_lines_and_a_broad_band(rng):
    at = np.r_[scattered(rng, (1200,), 200, 30), [[2000]]]
    clean = paint((2600,), at, 40, [2] * 6 + [70])
    return observed(rng, clean, at, 8)


# Areas that must hold.


def with_areas(scene, peaks):
    """`peaks` has each one's values."""
    return scene._replace(areas=np.array([peak.sum() for peak in peaks]))


def each_painted(shape, centers, heights, sigma, profile=normal):
    pairs = zip(centers, np.broadcast_to(heights, len(centers)), strict=True)
    return [paint(shape, at[None], height, sigma, profile) for at, height in pairs]


@scene
def areas_of_multiplets(rng):
    at = (scattered(rng, (4000,), 1000, 50) + np.array([-20, 0, 20])).reshape(-1, 1)
    peaks = each_painted((4000,), at, [500, 1000, 500] * 4, 2.5, lorentz)
    return with_areas(observed(rng, sum(peaks), at, 2, sigma=2.5), peaks)


@scene
def areas_of_bright_pairs(rng):
    at = scattered(rng, (6000,), 150, 20)
    at = np.r_[at, at + 13.2]
    peaks = each_painted((6000,), at, 200, 5)
    return with_areas(observed(rng, sum(peaks), at, 2, sigma=4), peaks)


@scene
def areas_of_bright_pairs_of_spots(rng):
    at = scattered(rng, (240, 240), 30, 3)
    at = np.r_[at, at + np.array([1, 4.9])]
    peaks = each_painted((240, 240), at, 200, 1.6)
    return with_areas(observed(rng, sum(peaks), at, 1, sigma=1.5), peaks)


@scene
def areas_on_an_exponential(rng):
    at = scattered(rng, (2000,), 250, 40)
    peaks, ground = (
        each_painted((2000,), at, 60, 5),
        2e4 * np.exp(-np.arange(2000) / 300),
    )
    return with_areas(observed(rng, ground + sum(peaks), at, 2, sigma=5), peaks)


@scene
def areas_of_faint_and_bright_stars(rng):
    at = scattered(rng, (200, 200), 40, 5)
    peaks = each_painted((200, 200), at, np.geomspace(12, 3000, 25), 1.4, moffat)
    return with_areas(observed(rng, sum(peaks), at, 1, sigma=1.4), peaks)


@scene
def areas_of_triangles_on_steps(rng):
    at = scattered(rng, (2400,), 400, 50)
    peaks = each_painted((2400,), at, 200, 5, lambda q: (1 - q**0.5 / 3).clip(0))
    clean = sum(peaks) + sum(peaks).cumsum() / 200
    return with_areas(observed(rng, clean, at, 2, sigma=5), peaks)


def main():
    from common import table  # here, so that tests can import the scenes

    rows = []
    for name, make in SCENES.items():
        holds, found, wanted, extra = judge(make)
        rows.append([name, f"{found} of {wanted}", extra, "yes" if holds else "no"])
    print(table(["scene", "found", "extra", "holds"], rows))


if __name__ == "__main__":
    main()
