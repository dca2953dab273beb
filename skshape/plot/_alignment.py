"""Samples before and after `PeakFeatures` has aligned them, with its peaks."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skshape._introspection import unwrap
from skshape.peak_features import PeakFeatures
from skshape.plot import _common

_MOST_SAMPLES = 40
"""More lines would hide each other."""


class AlignmentDisplay:
    """Samples as they were given, and moved so that their peaks coincide.

    Signals are drawn on top of each other. Of images the mean is shown, and of volumes
    its greatest value along the first axis.

    Parameters
    ----------
    before, after : ndarray of shape (n_samples, ...)
        The samples, with NaN where they are missing.
    positions : ndarray of shape (n_peaks,) or (n_peaks, ndim)
        The peaks that are marked.
    coordinate : ndarray of shape (n_points,), default=None
        The signals' coordinate, on which the positions then lie.

    Attributes
    ----------
    axes_ : ndarray of matplotlib.axes.Axes, of shape (2,)
        Those of before and of after.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skshape import PeakFeatures
    >>> from skshape.datasets import make_runs
    >>> from skshape.plot import AlignmentDisplay
    >>> X, _, _ = make_runs(10, random_state=0)
    >>> AlignmentDisplay.from_estimator(PeakFeatures(4).fit(X), X).positions.shape
    (10,)
    """

    def __init__(
        self,
        before: NDArray,
        after: NDArray,
        positions: NDArray,
        coordinate: NDArray | None = None,
    ) -> None:
        self.before = before
        self.after = after
        self.positions = positions
        self.coordinate = coordinate

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        *,
        coordinate_label: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Align samples as a fitted `PeakFeatures` does.

        Parameters
        ----------
        estimator : estimator
            A fitted `PeakFeatures`, or a Pipeline or search that has one as a step.
        X : array-like of shape (n_samples, ...)
            The samples. Of more than 40, so many are taken, evenly spread.
        coordinate_label : str, default=None
            What to write under a signal's axis.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : AlignmentDisplay
            The numbers and the axes.
        """
        features, X = _find_step(estimator, X)
        batch = features._check_like_training(X)
        rows = np.linspace(0, len(batch) - 1, min(len(batch), _MOST_SAMPLES))
        before = _common.as_picture(batch[rows.astype(int)])
        after = features.align(before).aligned
        coordinate = (
            None if features.coordinate is None else np.asarray(features.coordinate)
        )
        display = cls(before, after, features.positions_, coordinate)
        return display.plot(ax, coordinate_label=coordinate_label)

    def plot(self, ax: Any = None, *, coordinate_label: str | None = None) -> Self:
        """Draw the two panels.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.
        coordinate_label : str, default=None
            What to write under a signal's axis.

        Returns
        -------
        display : AlignmentDisplay
            This object.
        """
        is_signal = self.before.ndim == 2
        ax = _common.get_axes(ax, (9, 5))
        self.figure_, grid = ax.figure, (2, 1) if is_signal else (1, 2)
        self.axes_ = _common.split_axes(ax, *grid, sharex=True, sharey=True).ravel()
        titles = "as given", f"aligned, with {len(self.positions):,} peaks"
        for panel, samples, title in zip(
            self.axes_, (self.before, self.after), titles, strict=True
        ):
            panel.set_title(title, loc="left")
            (self._draw_signals if is_signal else self._draw_mean)(panel, samples)
        if is_signal:
            default = "point" if self.coordinate is None else "coordinate"
            self.axes_[-1].set_xlabel(coordinate_label or default, parse_math=False)
        return self

    def _draw_signals(self, ax: Any, samples: NDArray) -> None:
        along = (
            np.arange(samples.shape[1]) if self.coordinate is None else self.coordinate
        )
        order = along.argsort()
        colors = _common.colormap("viridis")(np.linspace(0, 0.9, len(samples)))
        ax.set_prop_cycle(color=colors)
        ax.plot(along[order], samples[:, order].T, linewidth=0.7)
        ax.vlines(
            self.positions, 0, 1, _common.MARK, alpha=0.3, linewidth=0.7, zorder=0,
            transform=ax.get_xaxis_transform(),
        )  # fmt: skip
        ax.margins(x=0)

    def _draw_mean(self, ax: Any, samples: NDArray) -> None:
        mean, sharpest = (_mean_image(each) for each in (samples, self.after))
        ax.imshow(
            mean, _common.colormap("gray"), vmin=sharpest.min(), vmax=sharpest.max()
        )
        *_, rows, columns = self.positions.reshape(-1, samples.ndim - 1).T
        ax.scatter(columns, rows, 120, "none", edgecolors=_common.MARK, linewidths=0.7)


def _find_step(estimator: Any, X: Any) -> tuple[PeakFeatures, Any]:
    """The fitted `PeakFeatures`, and X as the steps before it leave it."""
    estimator = unwrap(estimator)
    for _, step in getattr(estimator, "steps", [("", estimator)]):
        if isinstance(unwrap(step), PeakFeatures) and hasattr(
            unwrap(step), "landmarks_"
        ):
            return unwrap(step), X
        if hasattr(step, "transform"):
            X = step.transform(X)
    raise ValueError("estimator has no fitted PeakFeatures among its steps.")


def _mean_image(samples: NDArray) -> NDArray:
    mean = np.ma.masked_invalid(samples).mean(axis=0)
    return mean.max(axis=0) if mean.ndim == 3 else mean
