"""Stamps side by side, each with its probability."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_consistent_length, column_or_1d

from skshape._introspection import find_transformer
from skshape._validation.layout import arrange, as_batch, read_layout
from skshape._validation.parameters import Width, check_choice, check_width
from skshape.plot import _common

# The true class and the verdict of each kind of outcome.
_OUTCOMES = {
    "false_positives": (False, True),
    "false_negatives": (True, False),
    "true_positives": (True, True),
    "true_negatives": (False, False),
}
_PANELS_PER_ROW = 9
_GAP = 0.3  # between stamps, in panels


class GalleryDisplay:
    """Stamps with their row numbers and probabilities; channels stand side by side.

    Each panel has a grey scale of its own, with the first row at the top and missing
    pixels in beige. Of a volume the middle plane is shown.

    Parameters
    ----------
    stamps : ndarray of shape (n_shown, n_channels, ...)
        Signals, images or volumes.
    probabilities : ndarray of shape (n_shown,)
        Those of the positive class.
    indices : ndarray of shape (n_shown,)
        Their rows in the data.
    title : str, default=""
        Stands above them.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes that hold all panels.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skshape.datasets import make_stamps
    >>> from skshape.plot import GalleryDisplay
    >>> X, _ = make_stamps(3, random_state=0)
    >>> GalleryDisplay.from_predictions(
    ...     X, [0.6, 0.2, 0.9], y=[0, 0, 0], select="false_positives"
    ... ).indices
    array([2, 0])
    """

    def __init__(
        self,
        stamps: NDArray,
        probabilities: NDArray,
        indices: NDArray,
        *,
        title: str = "",
    ) -> None:
        self.stamps = stamps
        self.probabilities = probabilities
        self.indices = indices
        self.title = title

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        select: str | ArrayLike = "most_confident",
        max_stamps: int = 18,
        pos_label: object = None,
        ax: Any = None,
    ) -> Self:
        """Draw stamps chosen by a classifier's verdicts, at its own threshold.

        Parameters
        ----------
        estimator : classifier
            Fitted, with `predict_proba`. A skshape transformer in it tells how X is
            laid out.
        X : array-like of shape (n_samples, ...)
            The stamps.
        y : array-like of shape (n_samples,), default=None
            Their labels, needed to select by outcome.
        select : str or array-like, default="most_confident"
            ``"false_positives"``, ``"false_negatives"``, ``"true_positives"`` or
            ``"true_negatives"``, the surest first; ``"most_confident"``, the highest
            probabilities; ``"least_confident"``, those nearest 0.5; or any indices
            or mask.
        max_stamps : int, default=18
            The most to draw.
        pos_label : object, default=None
            The positive class; by default the classifier's last.
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : GalleryDisplay
            The numbers and the axes.
        """
        pos_label = _common.positive_class(estimator, pos_label)
        probabilities = _common.probability_of(estimator, X, pos_label)
        accepted = np.asarray(estimator.predict(X)) == pos_label
        transformer = find_transformer(estimator)
        layout = (
            getattr(transformer, a, None) for a in ("sample_shape_", "channel_axis_")
        )
        stamps = _arrange(X, *layout)
        truth = None if y is None else _common.as_labels(y, pos_label)[0]
        chosen = _choose(select, probabilities, accepted, truth)
        return cls._of(stamps, probabilities, *chosen, max_stamps).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        X: ArrayLike,
        probabilities: ArrayLike,
        y: ArrayLike | None = None,
        *,
        select: str | ArrayLike = "most_confident",
        threshold: float = 0.5,
        max_stamps: int = 18,
        pos_label: object = None,
        sample_shape: Width | None = None,
        channel_axis: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw stamps chosen by given probabilities, such as cross-validated ones.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            The stamps.
        probabilities : array-like of shape (n_samples,)
            Those of the positive class.
        y : array-like of shape (n_samples,), default=None
            The labels, needed to select by outcome.
        select : str or array-like, default="most_confident"
            As in `from_estimator`.
        threshold : float, default=0.5
            The least probability that counts as positive.
        max_stamps : int, default=18
            The most to draw.
        pos_label : object, default=None
            The positive class. Not needed for 0 and 1, -1 and 1, or booleans.
        sample_shape : tuple of int, default=None
            Shape of one sample, channels included, if X has flat rows.
        channel_axis : int, default=None
            The axis of X that holds channels.
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : GalleryDisplay
            The numbers and the axes.
        """
        stamps, values = (
            _arrange(X, sample_shape, channel_axis),
            column_or_1d(probabilities),
        )
        check_consistent_length(stamps, values)
        truth = None if y is None else _common.as_labels(y, pos_label)[0]
        chosen = _choose(select, values, values >= threshold, truth)
        return cls._of(stamps, values, *chosen, max_stamps).plot(ax)

    @classmethod
    def _of(
        cls, stamps: NDArray, values: NDArray, rows: NDArray, name: str, most: int
    ) -> Self:
        shown = rows[: check_width(most, 1, "max_stamps")[0]]
        title = (
            f"{name}: {len(shown)} of {len(rows):,}" if len(rows) else f"{name}: none"
        )
        return cls(_common.as_picture(stamps[shown]), values[shown], shown, title=title)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure; returns the display."""
        n_stamps, n_channels = self.stamps.shape[:2]
        n_columns = max(_PANELS_PER_ROW // n_channels, 1)
        n_rows = math.ceil(n_stamps / n_columns)
        width, height = n_columns * (n_channels + _GAP) - _GAP, n_rows * (1 + _GAP)
        self.ax_ = ax = _common.get_axes(ax, (0.9 * width + 0.1, 0.9 * height + 0.4))
        self.figure_ = ax.get_figure()

        for i, channels in enumerate(self.stamps):
            row, column = divmod(i, n_columns)
            left, top = column * (n_channels + _GAP), row * (1 + _GAP) + _GAP
            caption = f"#{self.indices[i]}  {self.probabilities[i]:.2f}"
            ax.text(left, top - 0.03, caption, fontsize=8, va="bottom")
            for k, sample in enumerate(channels):
                _panel(ax, _common.middle_plane(sample), left + k, top)
        ax.set(xlim=(0, width), ylim=(max(height, 0.01), 0), aspect="equal")
        ax.set_title(self.title, loc="left", parse_math=False)
        ax.set_axis_off()
        return self


def _arrange(X: ArrayLike, sample_shape: Width | None, axis: int | None) -> NDArray:
    batch = as_batch(X, least=0)
    layout = read_layout(batch, sample_shape, axis)
    return arrange(batch, *layout, "the gallery")


def _choose(
    select: str | ArrayLike, values: NDArray, accepted: NDArray, truth: NDArray | None
) -> tuple[NDArray, str]:
    """The rows to show, in order, and what to call them."""
    if not isinstance(select, str):
        return np.atleast_1d(np.arange(len(values))[select]), "Selection"  # type: ignore[index]
    check_choice(select, [*_OUTCOMES, "most_confident", "least_confident"], "select")
    name = select.replace("_", " ").capitalize()
    if select not in _OUTCOMES:
        doubt = -values if select == "most_confident" else abs(values - 0.5)
        return np.argsort(doubt, kind="stable"), name
    if truth is None:
        raise ValueError(f"select={select!r} needs the true labels: pass y.")
    check_consistent_length(values, truth)
    is_positive, verdict = _OUTCOMES[select]
    order = np.argsort(-values if verdict else values, kind="stable")
    return order[((truth == is_positive) & (accepted == verdict))[order]], name


def _panel(ax: Any, sample: NDArray, left: float, top: float) -> None:
    """Draw a signal or an image within a unit square."""
    low, high = (f.reduce(sample, axis=None) for f in (np.fmin, np.fmax))
    scaled = (sample - low) / ((high - low) or 1)
    if sample.ndim == 1:
        x = np.linspace(left, left + 0.96, len(sample))
        ax.plot(x, top + 0.98 - 0.96 * scaled, color="black", linewidth=0.7)
    else:
        across, down = 0.96 * np.array(sample.shape[::-1]) / max(sample.shape)
        extent = left, left + across, top + down, top
        style = {"cmap": _common.colormap("gray"), "interpolation": "nearest"}
        ax.imshow(scaled, vmin=0, vmax=1, extent=extent, origin="upper", **style)
