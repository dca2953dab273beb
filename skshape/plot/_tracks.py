"""Moving sources: their tracks on the still image, their coadds and light curves."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Bunch

from skshape._validation.parameters import Sigma
from skshape.moving import detect_moving
from skshape.plot import _common

_SHOWN_RANGE = (1, 99)
"""Percentiles of the still image, between which its greys lie."""


class TrackDisplay:
    """Tracks on the still image, and each one's coadd and light curve.

    In frames of one axis, the tracks are drawn on the differences, with time downward.

    Parameters
    ----------
    table : structured ndarray
        That of `skshape.detect_moving` or `skshape.MovingDetector.detect`.
    model : Bunch
        The model that they give with it.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        That of the tracks.
    axes_ : ndarray of matplotlib.axes.Axes, of shape (n_shown, 2)
        Those of the coadds and of the light curves.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skshape.datasets import make_moving
    >>> from skshape.plot import TrackDisplay
    >>> frames, times, _ = make_moving(random_state=0)
    >>> TrackDisplay.from_frames(frames, 1.5, times=times, max_speed=4).axes_.shape
    (5, 2)
    """

    def __init__(self, table: NDArray, model: Bunch) -> None:
        self.table = table
        self.model = model

    @classmethod
    def from_frames(
        cls,
        frames: ArrayLike,
        sigma: Sigma | None = None,
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Search frames with `skshape.detect_moving`.

        Parameters
        ----------
        frames : array-like
            As in `skshape.detect_moving`.
        sigma : float or sequence of float, default=None
            Likewise.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.
        **options
            Further arguments of the search.

        Returns
        -------
        display : TrackDisplay
            The numbers and the axes.
        """
        return cls(*detect_moving(frames, sigma, return_model=True, **options)).plot(ax)

    @classmethod
    def from_estimator(
        cls, estimator: Any, frames: ArrayLike, *, ax: Any = None, **options: Any
    ) -> Self:
        """Search frames with a fitted `skshape.MovingDetector`.

        Parameters
        ----------
        estimator : MovingDetector
            A fitted one.
        frames : array-like
            As in its `detect`.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.
        **options
            Its ``times`` and ``noise``.

        Returns
        -------
        display : TrackDisplay
            The numbers and the axes.
        """
        return cls(*estimator.detect(frames, return_model=True, **options)).plot(ax)

    def plot(self, ax: Any = None, *, max_rows: int = 8) -> Self:
        """Draw the panels.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.
        max_rows : int, default=8
            The most tracks whose coadds and light curves are shown, the surest first.

        Returns
        -------
        display : TrackDisplay
            This object.
        """
        ax, count = _common.get_axes(ax, (11, 7)), min(len(self.table), max_rows)
        self.figure_ = ax.figure
        grid = ax.get_subplotspec().subgridspec(
            max(count, 1), 3, width_ratios=[6, 1, 4]
        )
        ax.remove()
        self.ax_ = self.figure_.add_subplot(grid[:, 0] if count else grid[:, :])
        self._draw_tracks()
        self.axes_ = np.empty((count, 2), object)
        for k, row in enumerate(self.axes_):
            row[:] = [self.figure_.add_subplot(grid[k, column]) for column in (1, 2)]
            self._draw_source(k, *row)
            row[1].tick_params(labelbottom=k == count - 1)
        if count:
            self.axes_[0, 0].set_title("coadd")
            part = f" of the surest {count}" if count < len(self.table) else ""
            self.axes_[0, 1].set_title(f"amplitude{part}")
            self.axes_[-1, 1].set_xlabel("time")
        return self

    def _draw_tracks(self) -> None:
        model, order = self.model, np.argsort(self.model.times)
        places = model.positions[order]
        image = model.still if model.still.any() else model.differences[len(order) // 2]
        if image.ndim == 1:
            image = model.differences[order]
            rows = np.broadcast_to(np.arange(len(order))[:, None, None], places.shape)
            places = np.concatenate([rows, places], axis=-1)
        low, high = np.nanpercentile(image, _SHOWN_RANGE)
        aspect = "auto" if model.still.ndim == 1 else "equal"
        self.ax_.imshow(
            image, _common.colormap("gray"), aspect=aspect, vmin=low, vmax=high
        )
        arrow = {"arrowstyle": "<-", "color": _common.MARK}
        for k, (first, last) in enumerate(zip(places[0], places[-1], strict=True)):
            self.ax_.annotate(
                str(k), first[::-1], last[::-1], color=_common.MARK, weight="bold",
                arrowprops=arrow, annotation_clip=False,
            )  # fmt: skip
        self.ax_.set_title(f"{len(self.table):,} tracks", loc="left")

    def _draw_source(self, k: int, of_coadd: Any, of_light: Any) -> None:
        model, stamp = self.model, self.model.stamps[k]
        if stamp.ndim == 1:
            of_coadd.plot(stamp, "k", linewidth=0.8)
        else:
            of_coadd.imshow(stamp, _common.colormap("gray"))
        of_coadd.set(
            xticks=[], yticks=[], ylabel=f"{k}: snr {self.table['snr'][k]:.0f}"
        )
        of_coadd.yaxis.label.set_size("small")
        light, error = model.light[:, k], model.light_error[:, k]
        of_light.errorbar(model.times, light, error, fmt=".k", linewidth=0.7)
        of_light.axhline(self.table["amplitude"][k], color=_common.MARK, linewidth=0.8)
        of_light.axhline(0, color="gray", linewidth=0.5)
