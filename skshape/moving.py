"""What changes from frame to frame, and what moves across the frames."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Bunch

from skshape._detection.peaks import as_table
from skshape._moving.differencing import Differences, difference, noise_of
from skshape._moving.fitting import Fits
from skshape._moving.frames import FEWEST_FRAMES, STAR_SIGMA, Frames
from skshape._moving.search import Search
from skshape._validation.parameters import Sigma, check_positive
from skshape._validation.template import TemplateLike
from skshape.bayes import log_bayes_factor
from skshape.divergence import kl_divergence
from skshape.measuring import measure

_LEAST_LOG_BAYES = 4.0
"""Of a coadd. A source at the usual threshold has 15, and what a star leaves about
0."""


def difference_frames(
    frames: ArrayLike,
    *,
    reference: ArrayLike | None = None,
    noise: ArrayLike | None = None,
    align: bool = True,
    n_jobs: int | None = None,
) -> Bunch:
    """Align frames by their sources, and take off what does not change.

    That is each frame's background, the pattern that is fixed on the sensor, and the
    still sky at that frame's brightness and blur. `detect` then finds the transients.

    Parameters
    ----------
    frames : array-like of shape (n_frames, height, width) or (n_frames, length)
        Or a list of frames. NaN, inf and masked values are missing.
    reference : array-like of one frame's shape, default=None
        An image to take for the still sky. None takes the frames' median.
    noise : float or array-like, default=None
        Each sample's standard deviation, broadcast to the frames. It is the least
        that is assumed, and inf or NaN leaves a sample out.
    align : bool, default=True
        Whether to shift, turn and scale the frames. Signals, and frames without still
        sources, are taken as aligned.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Returns
    -------
    result : Bunch
        With these fields, in the pixels of frame ``len(frames) // 2``.

        differences : float32 ndarray of the frames' shape
            NaN where a frame has no data.
        noise : float32 ndarray of the same shape
            Their standard deviation, which rises on still sources.
        still : ndarray of one frame's shape
            The still sky, without its background.
        maps : ndarray of shape (n_frames, ndim, ndim + 1)
            ``maps[i] @ [row, column, 1]`` is where frame ``i`` has that pixel.

    Examples
    --------
    >>> from skshape import difference_frames
    >>> from skshape.datasets import make_moving
    >>> frames, _, _ = make_moving(random_state=0)
    >>> result = difference_frames(frames)
    >>> result.differences.shape, result.maps.shape
    ((12, 200, 200), (12, 2, 3))
    """
    checked = Frames.make(frames, noise, FEWEST_FRAMES if reference is None else 1)
    still = None if reference is None else Frames.make([reference], None, 1)
    if still and still.shape[1:] != checked.shape[1:]:
        raise ValueError(
            f"reference has shape {still.records[0].data.shape}, but a frame has shape "
            f"{checked.records[0].data.shape}."
        )
    found = difference(
        checked, STAR_SIGMA, align=align, subtract=True, reference=still, n_jobs=n_jobs
    )
    result = _as_bunch(found, checked.ndim)
    result["noise"] = noise_of(found, checked).reshape(result.differences.shape)
    return result


def detect_moving(
    frames: ArrayLike,
    sigma: Sigma | None = None,
    *,
    times: ArrayLike | None = None,
    max_speed: float | None = None,
    velocities: ArrayLike | None = None,
    noise: ArrayLike | None = None,
    template: TemplateLike = "gaussian",
    sign: str = "positive",
    align: bool = True,
    subtract: bool = True,
    false_alarms: float = 0.05,
    return_model: bool = False,
    n_jobs: int | None = None,
) -> Any:
    """Find the sources that move on straight tracks, even if no frame shows them.

    The frames go through `difference_frames` and a matched filter, and are then summed
    along every track.

    Parameters
    ----------
    frames : array-like of shape (n_frames, height, width) or (n_frames, length)
        Three or more images or signals, or a list of them; a memory map or a Dask
        array too. NaN, inf and masked values are missing.
    sigma : float or sequence of float, default=None
        Width of a source in pixels, or one per axis. None takes that of the sources in
        the middle frame.
    times : array-like of shape (n_frames,), default=None
        Numbers, dates or durations, in any order. None counts the frames.
    max_speed : float, default=None
        In pixels for each unit of `times`, which is a second for dates. Without this
        or `velocities`, a track may cross a quarter of the frame.
    velocities : array-like of shape (k, ndim), default=None
        Those to try, in place of all up to `max_speed`.
    noise : float or array-like, default=None
        As in `difference_frames`.
    template : str, callable or array-like, default="gaussian"
        The shape of a source in one frame.
    sign : {"positive", "negative", "both"}, default="positive"
        Whether sources are bright, dark or either.
    align : bool, default=True
        As in `difference_frames`.
    subtract : bool, default=True
        Whether to take off the still sky. Pass False for frames that are differences.
    false_alarms : float, default=0.05
        The number of tracks to expect in frames of pure noise.
    return_model : bool, default=False
        Whether to return the model too.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Returns
    -------
    table : structured ndarray
        A row for each track, the surest first. It has ``position_0``, ... halfway
        between the first time and the last, in the pixels of frame
        ``len(frames) // 2``; ``velocity_0``, ...; their errors ``error_0``, ... and
        ``velocity_error_0``, ...; ``amplitude`` and ``area`` in one frame, with errors;
        ``snr`` of all frames together; ``n_frames`` that it lies on; and of its coadd
        the ``misfit``, as in `detect`, and ``kl`` and ``log_bayes``.
    model : Bunch
        Only if `return_model` is true. It has the ``differences``, ``still`` and
        ``maps`` of `difference_frames`; the ``times``; each row's ``positions`` in
        every difference, of shape (n_frames, k, ndim); its ``light`` there and that's
        ``light_error``, of shape (n_frames, k); and its median coadd in ``stamps``.

    Examples
    --------
    >>> from skshape import detect_moving
    >>> from skshape.datasets import make_moving
    >>> frames, times, tracks = make_moving(random_state=0)
    >>> len(detect_moving(frames, 1.5, times=times, max_speed=4)) == len(tracks)
    True
    """
    check_positive(false_alarms, "false_alarms")
    checked = Frames.make(frames, noise)
    search = Search.make(
        checked,
        sigma,
        times=times,
        max_speed=max_speed,
        velocities=velocities,
        template=template,
        sign=sign,
        subtract=subtract,
        n_jobs=n_jobs,
    )
    found = difference(
        checked, search.plan.sigma, align=align, subtract=subtract, n_jobs=n_jobs
    )
    table, fits = list_tracks(search, found, false_alarms, template)
    return (table, track_model(search, fits, found, times)) if return_model else table


def list_tracks(
    search: Search, found: Differences, false_alarms: float, template: TemplateLike
) -> tuple[NDArray, Fits]:
    """The table of the tracks whose coadds show the template, and their fits."""
    fits = search.run(found, false_alarms)
    table = _table(search, fits, template)
    shows = table["log_bayes"] > _LEAST_LOG_BAYES
    return table[shows], fits.take(shows)


def _table(search: Search, fits: Fits, template: TemplateLike) -> NDArray:
    ndim, span = search.plan.ndim, search.plan.span
    columns: dict[str, NDArray] = {}
    for prefix, values in [
        ("position", fits.tracks[:, :2]),
        ("velocity", fits.tracks[:, 2:] / span),
        ("error", fits.errors[:, :2]),
        ("velocity_error", fits.errors[:, 2:] / span),
    ]:
        columns |= {f"{prefix}_{k}": own for k, own in enumerate(values.T[-ndim:])}
    of_coadd = _measure_coadds(search, fits, template)
    return as_table(
        **columns,
        amplitude=fits.amplitude,
        amplitude_error=fits.amplitude_error,
        area=of_coadd.pop("area"),
        area_error=of_coadd.pop("area_error"),
        snr=fits.snr,
        n_frames=fits.n_frames,
        **of_coadd,
    )


def track_model(search: Search, fits: Fits, found: Differences, times: Any) -> Bunch:
    """The model of `detect_moving`."""
    plan = search.plan
    model = _as_bunch(found, plan.ndim)
    model.update(
        times=np.arange(len(plan.phases)) if times is None else np.array(times),
        positions=plan.places(fits.tracks)[..., -plan.ndim :],
        light=fits.light.T,
        light_error=fits.light_error.T,
        stamps=_own_axes(fits.medians, plan.ndim),
    )
    return model


def _measure_coadds(
    search: Search, fits: Fits, template: TemplateLike
) -> dict[str, NDArray]:
    names = "area", "area_error", "misfit", "kl", "log_bayes"
    if not len(fits.tracks):
        return {name: np.empty(0) for name in names}
    ndim = search.plan.ndim
    means, form = _own_axes(fits.means, ndim), _own_axes(search.template, ndim)
    center = [np.array(form.shape) // 2]
    rows = measure(
        means, center, search.sigma, vary="width", template=template, frames=True
    )[:, 0]
    upright = (means.T * np.sign(fits.amplitude)).T
    of_light = abs(rows["area"] * fits.amplitude_error / fits.amplitude)
    values = (
        rows["area"],
        np.fmax(rows["area_error"], of_light),
        rows["misfit"],
        kl_divergence(upright, form.clip(0)),
        log_bayes_factor(upright, form),
    )
    return dict(zip(names, values, strict=True))


def _own_axes(array: NDArray, ndim: int) -> NDArray:
    """Without the one row of a signal."""
    return array[..., 0, :] if ndim == 1 else array


def _as_bunch(found: Differences, ndim: int) -> Bunch:
    return Bunch(
        differences=_own_axes(found.stack, ndim),
        still=_own_axes(found.still, ndim),
        maps=found.maps[:, -ndim:, 2 - ndim :],
    )
