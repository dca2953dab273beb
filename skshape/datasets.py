"""Simulated data with known answers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from skshape._stamps.injection import Injector
from skshape._stamps.tracks import add_sources
from skshape._validation.data import as_array, computed, copy_into, result_dtype
from skshape._validation.layout import (
    arrange,
    as_batch,
    guess_channel_axis,
    read_layout,
    stamp_columns,
)
from skshape._validation.parameters import (
    Sigma,
    Width,
    check_positive,
    check_sigma,
    check_width,
)
from skshape._validation.template import TemplateLike, check_template
from skshape._validation.times import check_times
from skshape.templates import gaussian

__all__ = [
    "inject_moving",
    "inject_sources",
    "make_five_peaks",
    "make_image",
    "make_moving",
    "make_runs",
    "make_signal",
    "make_stamps",
]

Seed = int | np.random.RandomState | None

_ARTEFACTS = (
    "noise",
    "off_center",
    "dipole",
    "streak",
    "hot_pixel",
    "bad_column",
    "blob",
)

_SOURCE_REACH = 8
"""Sigmas to which a moving source is drawn, which a bright one's wings need."""


def make_stamps(
    n_samples: int = 1000,
    *,
    width: int = 21,
    sigma: float = 1.4,
    snr: tuple[float, float] = (8.0, 40.0),
    real_fraction: float = 0.5,
    return_kind: bool = False,
    random_state: Seed = None,
) -> tuple[NDArray, ...]:
    """Stamps of faint point sources and of artefacts, in noise of unit variance.

    Sources vary in seeing and centring. An artefact is plain noise, an off-centre
    source, a dipole, a streak, a hot pixel, a bad column or a broad blob.

    Parameters
    ----------
    n_samples : int, default=1000
        Number of stamps.
    width : int, default=21
        Their side, in pixels.
    sigma : float, default=1.4
        Typical width of a source, in pixels; the seeing varies it by 10%.
    snr : tuple of float, default=(8.0, 40.0)
        Range of the matched-filter signal-to-noise ratio, drawn evenly in its log.
    real_fraction : float, default=0.5
        Share of the stamps that hold a source.
    return_kind : bool, default=False
        Also return what each stamp shows.
    random_state : int or RandomState, default=None
        Seed, for the same stamps on every call.

    Returns
    -------
    X : ndarray of shape (n_samples, width, width)
        The stamps, as float32.
    y : ndarray of shape (n_samples,)
        1 for a source and 0 for an artefact.
    kind : ndarray of shape (n_samples,)
        ``"source"`` or the artefact's name; only with `return_kind`.

    Examples
    --------
    >>> from skshape.datasets import make_stamps
    >>> X, y = make_stamps(10, random_state=0)
    >>> X.shape, int(y.sum())
    ((10, 21, 21), 5)
    """
    rng = check_random_state(random_state)
    (width,), sigma = check_width(width, 1), check_positive(sigma, "sigma")
    if not 0 <= real_fraction <= 1:
        raise ValueError(f"real_fraction must be from 0 to 1; got {real_fraction!r}.")
    y = (rng.permutation(n_samples) < round(real_fraction * n_samples)).astype(int)
    kinds = np.where(y == 1, "source", rng.choice(_ARTEFACTS, n_samples))
    ratios = np.exp(rng.uniform(*np.log(snr), n_samples))
    grid = np.indices((width, width)) - width // 2

    X = np.empty((n_samples, width, width), dtype=np.float32)
    for stamp, kind, ratio in zip(X, kinds, ratios, strict=True):
        shape = _draw(kind, grid, sigma * rng.lognormal(0, 0.1), rng)
        signal = ratio * shape / (np.linalg.norm(shape) or 1)
        stamp[...] = signal + rng.normal(size=shape.shape)
    return (X, y, kinds) if return_kind else (X, y)


def _draw(
    kind: str, grid: NDArray, sigma: float, rng: np.random.RandomState
) -> NDArray:
    """One noise-free stamp, of any height."""
    rows, columns = grid - rng.normal(0, 0.25 * sigma, (2, 1, 1))
    angle = rng.uniform(0, 2 * np.pi)
    u = (np.cos(angle) * rows + np.sin(angle) * columns) / sigma
    v = (np.cos(angle) * columns - np.sin(angle) * rows) / sigma

    def spot(shift: float = 0, length: float = 1, breadth: float = 1) -> NDArray:
        return np.exp(-(((u - shift) / length) ** 2 + (v / breadth) ** 2) / 2)

    match kind:
        case "source":
            return spot()
        case "off_center":
            return spot(rng.uniform(2, 5))
        case "dipole":
            shift = rng.uniform(0.5, 1.5)
            return spot(shift) - spot(-shift)
        case "streak":
            return spot(length=rng.uniform(3, 10), breadth=rng.uniform(0.5, 1))
        case "hot_pixel":
            return 1.0 * (np.maximum(abs(rows), abs(columns)) < 0.5)
        case "bad_column":
            return 1.0 * (abs(columns) < 0.5)
        case "blob":
            size = rng.uniform(2, 4)
            return spot(length=size, breadth=size)
    return np.zeros(u.shape)


def inject_sources(
    backgrounds: ArrayLike,
    template: TemplateLike = "gaussian",
    *,
    sigma: Sigma = 1.4,
    snr: float | tuple[float, float] = (3.5, 1000.0),
    sample_shape: Width | None = None,
    channel_axis: int | None = None,
    random_state: Seed = None,
) -> NDArray:
    """Make stamps of sources out of a survey's own stamps of artefacts, or of sky.

    With these as the real class, a classifier can be trained without one confirmed
    source. Whatever is at a stamp's centre makes way for a source, which varies in
    width, roundness, centring, wings and shot noise. The rest stays as it was, with
    its missing pixels, its masked areas and any steps between its values.

    Parameters
    ----------
    backgrounds : array-like of shape (n_samples, ...)
        Stamps without a real source, in any layout that the transformers take.
    template : str, callable or array-like, default="gaussian"
        A source's shape: a name from `skshape.templates`, a function of shape and
        sigma, or an array such as a measured point spread function.
    sigma : float or sequence of float, default=1.4
        Its typical width in samples, or one per axis.
    snr : float or tuple of float, default=(3.5, 1000.0)
        Range of the signal-to-noise ratio that a matched filter then measures, against
        each stamp's own noise. As in the sky, faint sources are the commonest;
        they go to the cleaner backgrounds, as only there would they be found.
    sample_shape : tuple of int, default=None
        Shape of one sample, channels included, if the stamps are flat rows.
    channel_axis : int, default=None
        The axis that holds channels; by default a stamp's first or last, if it is
        shorter than 7. The channel in which the candidates stand out most, such as the
        difference, always gets the source. The others may get it, a host, or nothing.
    random_state : int or RandomState, default=None
        Seed, for the same sources on every call.

    Returns
    -------
    sources : ndarray of the shape of `backgrounds`
        One for each background, in order; float32 for float32, and else float64.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape import make_stamp_classifier
    >>> from skshape.datasets import inject_sources, make_stamps
    >>> bogus, _ = make_stamps(400, real_fraction=0, random_state=0)
    >>> X = np.concatenate([bogus, inject_sources(bogus, random_state=0)])
    >>> model = make_stamp_classifier(random_state=0).fit(X, np.repeat([0, 1], 400))
    >>> model.score(*make_stamps(200, random_state=1)) > 0.9
    True
    """
    rng, shape_of = check_random_state(random_state), check_template(template)
    if isinstance(template, str) and template == "learned":
        raise ValueError(
            'template="learned" needs real sources. Pass a name, or the template_ of '
            "a transformer that has learned one."
        )
    limits = [check_positive(limit, "snr") for limit in np.ravel(snr).tolist()]
    if len(limits) not in (1, 2) or limits != sorted(limits):
        raise ValueError(f"snr must be a number or (least, most); got {snr!r}.")
    batch = computed(as_batch(backgrounds, least=0))
    if channel_axis is None:
        channel_axis = (
            1
            if len(stamp_columns(backgrounds)) > 1
            else guess_channel_axis(batch.shape)
        )
    layout = read_layout(batch, sample_shape, channel_axis, ndim=shape_of.ndim)
    sources = copy_into(np.empty(batch.shape, result_dtype(batch)), batch)
    stamps = arrange(sources, *layout, "inject_sources")
    shape = stamps.shape[2:]
    inject = Injector(shape_of, shape, check_sigma(sigma, len(shape)), rng)

    main = inject.main_channel(stamps)
    ratios = inject.brightnesses(stamps[:, main], limits[0], limits[-1])
    for stamp, ratio in zip(stamps, ratios, strict=True):
        stamp[...] = inject(stamp, main, ratio)
    return sources


def make_signal(
    length: int = 1000,
    n_peaks: int = 5,
    *,
    sigma: float = 5.0,
    amplitude: tuple[float, float] = (3.0, 10.0),
    noise: float = 1.0,
    random_state: Seed = None,
) -> tuple[NDArray, NDArray, NDArray]:
    """A signal of Gaussian peaks in white noise.

    Parameters
    ----------
    length : int, default=1000
        Number of samples.
    n_peaks : int, default=5
        Number of peaks. They lie at least 6 sigma apart, and 3 from the ends.
    sigma : float, default=5.0
        Their width, in samples.
    amplitude : tuple of float, default=(3.0, 10.0)
        Range of their heights.
    noise : float, default=1.0
        Standard deviation of the noise.
    random_state : int or RandomState, default=None
        Seed, for the same signal on every call.

    Returns
    -------
    signal : ndarray of shape (length,)
        The data.
    positions : ndarray of shape (n_peaks,)
        True centres, between samples, in rising order.
    amplitudes : ndarray of shape (n_peaks,)
        True heights.

    Examples
    --------
    >>> from skshape.datasets import make_signal
    >>> signal, positions, amplitudes = make_signal(random_state=0)
    >>> signal.shape, positions.shape
    ((1000,), (5,))
    """
    signal, positions, amplitudes = make_image(
        (length,),
        n_peaks,
        sigma=sigma,
        amplitude=amplitude,
        noise=noise,
        random_state=random_state,
    )
    return signal, positions[:, 0], amplitudes


def make_runs(
    n_samples: int = 200,
    *,
    length: int = 1000,
    n_peaks: int = 10,
    sigma: float = 4.0,
    amplitude: tuple[float, float] = (10.0, 300.0),
    drift: float = 3.0,
    stretch: float = 0.01,
    absent: float = 0.2,
    random_state: Seed = None,
) -> tuple[NDArray, NDArray, NDArray]:
    """Chromatograms whose peaks drift from run to run, in noise of unit variance.

    Parameters
    ----------
    n_samples : int, default=200
        Number of runs.
    length : int, default=1000
        Number of points in each.
    n_peaks : int, default=10
        Number of Gaussian peaks. They lie at least 6 sigma apart.
    sigma : float, default=4.0
        Their width, in points.
    amplitude : tuple of float, default=(10.0, 300.0)
        The typical heights of the least peak and of the greatest. In a run, each has
        from a fifth of its own to nine fifths.
    drift : float, default=3.0
        The most by which a run is shifted either way, in sigmas.
    stretch : float, default=0.01
        The most by which its times are stretched or shrunk besides, as a share.
    absent : float, default=0.2
        The chance that a peak is absent from a run.
    random_state : int or RandomState, default=None
        Seed, for the same runs on every call.

    Returns
    -------
    X : ndarray of shape (n_samples, length)
        The runs.
    areas : ndarray of shape (n_samples, n_peaks)
        True areas.
    positions : ndarray of shape (n_peaks,)
        The centres without any drift, in rising order.

    Examples
    --------
    >>> from skshape.datasets import make_runs
    >>> X, areas, positions = make_runs(50, random_state=0)
    >>> X.shape, areas.shape
    ((50, 1000), (50, 10))
    """
    rng = check_random_state(random_state)
    margin = int(2 * (drift * sigma + stretch * length))
    layout = make_signal(length - 2 * margin, n_peaks, sigma=sigma, random_state=rng)
    positions, size = margin + layout[1], (n_samples, n_peaks)
    heights = rng.permutation(np.geomspace(*amplitude, n_peaks)) * rng.uniform(
        0.2, 1.8, size
    )
    heights[rng.uniform(size=size) < absent] = 0
    shifts, stretches = rng.uniform(-1, 1, (2, n_samples, 1))
    centers = positions * (1 + stretch * stretches) + drift * sigma * shifts
    X = rng.normal(size=(n_samples, length))
    for height, center in zip(heights.T, centers.T, strict=True):
        distances = (np.arange(length) - center[:, None]) / sigma
        X += height[:, None] * np.exp(-(distances**2) / 2)
    return X, np.sqrt(2 * np.pi) * sigma * heights, positions


def make_image(
    shape: Sequence[int] = (256, 256),
    n_spots: int = 50,
    *,
    sigma: Sigma = 1.5,
    amplitude: tuple[float, float] = (3.0, 10.0),
    noise: float = 1.0,
    random_state: Seed = None,
) -> tuple[NDArray, NDArray, NDArray]:
    """An image or a volume of Gaussian spots in white noise.

    Parameters
    ----------
    shape : sequence of int, default=(256, 256)
        Shape of the result, on any number of axes.
    n_spots : int, default=50
        Number of spots. They lie at least 6 sigma apart, and 3 from the edges.
    sigma : float or sequence of float, default=1.5
        Their width in samples, or one per axis.
    amplitude : tuple of float, default=(3.0, 10.0)
        Range of their heights.
    noise : float, default=1.0
        Standard deviation of the noise.
    random_state : int or RandomState, default=None
        Seed, for the same image on every call.

    Returns
    -------
    image : ndarray of shape `shape`
        The data.
    positions : ndarray of shape (n_spots, len(shape))
        True centres in array order, between samples.
    amplitudes : ndarray of shape (n_spots,)
        True heights.

    Examples
    --------
    >>> from skshape.datasets import make_image
    >>> image, positions, amplitudes = make_image((64, 64), 3, random_state=0)
    >>> positions.shape
    (3, 2)
    """
    rng = check_random_state(random_state)
    size = np.array(check_width(shape, np.size(shape), "shape"))
    sigmas = np.array(check_sigma(sigma, len(size)))

    # Each spot has a cell of its own, and keeps 3 sigma from that cell's walls.
    most = ((size - 1) // (6 * sigmas)).astype(int)
    if most.prod() < n_spots:
        raise ValueError(
            f"Only {most.prod()} peaks of sigma={sigma} fit in shape {tuple(shape)}, 6 "
            f"sigma apart; {n_spots} were asked for. Ask for fewer, or for more room."
        )
    cells = np.maximum(most // 2, 1) if (most // 2).prod() >= n_spots else most
    side = (size - 1) / np.maximum(cells, 1)
    chosen = np.sort(rng.permutation(cells.prod())[:n_spots])
    corners = np.transpose(np.unravel_index(chosen, cells)) * side
    positions = corners + 3 * sigmas + rng.rand(*corners.shape) * (side - 6 * sigmas)
    amplitudes = rng.uniform(*amplitude, n_spots)

    image = rng.normal(0, check_positive(noise, "noise", zero=True), tuple(size))
    for position, height in zip(positions, amplitudes, strict=True):
        low = np.maximum(position - 9 * sigmas, 0).astype(int)
        box = tuple(
            map(slice, low, np.minimum(position + 9 * sigmas + 1, size).astype(int))
        )
        axes = zip(np.ogrid[box], position, sigmas, strict=True)
        image[box] += height * np.exp(-sum(((i - p) / s) ** 2 for i, p, s in axes) / 2)
    return image, positions, amplitudes


def make_five_peaks() -> tuple[NDArray, NDArray, NDArray]:
    """The five-peak signal published with the Bayes factor (arXiv:2109.12462).

    Returns
    -------
    signal : ndarray of shape (1000,)
        Gaussians of sigma ``150 ** 0.5`` in noise of standard deviation 10.
    positions : ndarray of shape (5,)
        True centres.
    amplitudes : ndarray of shape (5,)
        True heights.

    Examples
    --------
    >>> from skshape.datasets import make_five_peaks
    >>> make_five_peaks()[1]
    array([ 95, 251, 507, 668, 840])
    """
    rng = np.random.RandomState(666)
    starts, amplitudes = np.array([20, 176, 432, 593, 765]), 100 * abs(rng.randn(5))
    signal = np.zeros(1000)
    for start, height in zip(starts, amplitudes, strict=True):
        signal[start : start + 150] += height * gaussian(150, 150**0.5)
    return signal + rng.normal(0, 10, 1000), starts + 75, amplitudes


def inject_moving(
    frames: ArrayLike,
    tracks: ArrayLike,
    amplitude: ArrayLike,
    *,
    times: ArrayLike | None = None,
    sigma: Sigma = 1.5,
    template: TemplateLike = "gaussian",
    maps: ArrayLike | None = None,
) -> NDArray:
    """A copy of the frames, with sources that move on straight tracks.

    Parameters
    ----------
    frames : array-like of shape (n_frames, height, width) or (n_frames, length)
        Images or signals.
    tracks : array-like of shape (k, 2 * ndim)
        Each one's position halfway between the first time and the last, and then its
        velocity, as `skshape.detect_moving` gives them.
    amplitude : float or array-like of shape (k,)
        Their heights in one frame.
    times : array-like of shape (n_frames,), default=None
        As in `skshape.detect_moving`.
    sigma : float or sequence of float, default=1.5
        Their width in pixels.
    template : str, callable or array-like, default="gaussian"
        Their shape.
    maps : array-like of shape (n_frames, ndim, ndim + 1), default=None
        Those of `skshape.difference_frames`, if the frames are not aligned.

    Returns
    -------
    frames : ndarray of the same shape
        Floats.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape.datasets import inject_moving
    >>> inject_moving(np.zeros((3, 40)), [[20, 5]], 1).argmax(axis=1)
    array([15, 20, 25])
    """
    given = as_array(frames, "frames")
    stack = copy_into(np.empty(given.shape, result_dtype(given)), computed(given))
    rows, ndim = np.asarray(tracks, float), stack.ndim - 1
    if rows.shape[1:] != (2 * ndim,):
        raise ValueError(
            f"tracks must have shape (k, {2 * ndim}), with each one's position and "
            f"velocity; got {rows.shape}."
        )
    seconds = check_times(times, len(stack))
    since = seconds - (seconds.min() + seconds.max()) / 2
    places = rows[:, :ndim] + np.multiply.outer(since, rows[:, ndim:])
    if maps is not None:
        matrices = np.asarray(maps, float)
        places = places @ matrices[..., :-1].swapaxes(1, 2) + matrices[:, None, :, -1]
    form, sigmas = check_template(template), check_sigma(sigma, ndim)
    window = tuple(2 * int(_SOURCE_REACH * each) + 3 for each in sigmas)
    drawn = form.source if form.shape else form.draw(window, sigma)
    add_sources(stack, places, np.broadcast_to(amplitude, len(rows)), drawn)
    return stack


def make_moving(
    n_frames: int = 12,
    shape: tuple[int, int] = (200, 200),
    n_tracks: int = 5,
    *,
    sigma: float = 1.5,
    snr: tuple[float, float] = (12, 30),
    speed: tuple[float, float] = (1.5, 3.5),
    n_stars: int = 60,
    drift: float = 5.0,
    random_state: Seed = None,
) -> tuple[NDArray, NDArray, NDArray]:
    """A drifting field of stars in noise of unit variance, with sources that move.

    Parameters
    ----------
    n_frames : int, default=12
        Number of frames, which are about one unit of time apart.
    shape : tuple of int, default=(200, 200)
        That of a frame.
    n_tracks : int, default=5
        Number of moving sources.
    sigma : float, default=1.5
        Width of all sources, in pixels.
    snr : tuple of float, default=(12, 30)
        The range of the moving ones' signal-to-noise ratios, in all frames together.
    speed : tuple of float, default=(1.5, 3.5)
        That of their speeds, in pixels for each unit of time.
    n_stars : int, default=60
        Number of still sources, from 5 to 500 noise levels high.
    drift : float, default=5.0
        The most by which a frame is shifted on each axis, in pixels.
    random_state : int or RandomState, default=None
        Seed, for the same frames on every call.

    Returns
    -------
    frames : float32 ndarray of shape ``(n_frames, *shape)``
        The images.
    times : ndarray of shape (n_frames,)
        Their times.
    tracks : ndarray of shape (n_tracks, 4)
        Positions and velocities, as `inject_moving` takes them.

    Examples
    --------
    >>> from skshape.datasets import make_moving
    >>> frames, times, tracks = make_moving(random_state=0)
    >>> frames.shape, tracks.shape
    ((12, 200, 200), (5, 4))
    """
    rng, size = check_random_state(random_state), np.array(shape)
    times = np.arange(n_frames) + rng.uniform(-0.3, 0.3, n_frames)
    velocities = rng.uniform(*speed, n_tracks) * np.exp(2j * np.pi * rng.rand(n_tracks))
    places = size * rng.uniform(0.2, 0.8, (n_tracks, 2))
    tracks = np.column_stack([places, velocities.real, velocities.imag])
    stars = np.pad(size * rng.rand(n_stars, 2), ((0, 0), (0, 2)))
    heights = np.r_[
        rng.uniform(*snr, n_tracks) / np.sqrt(np.pi * sigma**2 * n_frames),
        5 * 100 ** rng.rand(n_stars),
    ]
    maps = np.tile(np.eye(2, 3), (n_frames, 1, 1))
    maps[..., 2] = rng.uniform(-drift, drift, (n_frames, 2))
    maps[n_frames // 2, :, 2] = 0
    noise = rng.normal(size=(n_frames, *shape)).astype(np.float32)
    options: dict = {"times": times, "sigma": sigma, "maps": maps}
    return inject_moving(noise, np.r_[tracks, stars], heights, **options), times, tracks
