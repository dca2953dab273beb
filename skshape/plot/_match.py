"""Where a detector is right and wrong, and what its mistakes look like."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skshape._detection.learning.labels import as_labels, as_records, as_true_positions
from skshape._detection.records import surroundings
from skshape._detection.records.record import CheckedRecord
from skshape._introspection import unwrap
from skshape._validation.parameters import Sigma
from skshape.detection import TemplateDetector, cut_stamps
from skshape.plot import _common, _panels

_N_CLOSE_UPS = 8
"""Of each kind of mistake: one row across the figure."""

_STYLES = {
    "hits": {"marker": "o", "facecolors": "none", "edgecolors": "#009e73"},
    "misses": {"marker": "s", "facecolors": "none", "edgecolors": "#56b4e9"},
    "false": {"marker": "D", "facecolors": "none", "edgecolors": _common.NEGATIVE},
}


class MatchDisplay:
    """The hits, misses and false detections in a record, with close-ups of mistakes.

    Of a volume, the greatest value along its first axes is shown, and in a close-up
    the plane of the position.

    Parameters
    ----------
    data : ndarray
        A signal, in the order of its coordinate; an image or a volume.
    hits, misses, false : ndarray of shape (k, ndim)
        Indices into it.
    window : tuple of int
        The shape of a close-up.
    coordinate : ndarray of shape (n_points,), default=None
        The signal's.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        Those of the whole record.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skshape import TemplateDetector
    >>> from skshape.datasets import make_image
    >>> from skshape.plot import MatchDisplay
    >>> image, spots, _ = make_image(random_state=0)
    >>> detector = TemplateDetector(1.5, tolerance=2).fit([image])
    >>> display = MatchDisplay.from_estimator(detector, image, spots)
    >>> len(display.hits) + len(display.misses) == len(spots)
    True
    """

    def __init__(
        self,
        data: NDArray,
        hits: NDArray,
        misses: NDArray,
        false: NDArray,
        window: tuple[int, ...],
        coordinate: NDArray | None = None,
    ) -> None:
        self.data = data
        self.hits = hits
        self.misses = misses
        self.false = false
        self.window = window
        self.coordinate = coordinate

    @classmethod
    def from_estimator(
        cls,
        estimator: TemplateDetector,
        data: ArrayLike,
        y: ArrayLike,
        *,
        region: Any = None,
        noise: Any = None,
        coordinate: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Search a record, and draw how the detections match its true positions.

        Parameters
        ----------
        estimator : TemplateDetector
            Fitted, and with a `tolerance`.
        data : array-like
            One signal, image or volume.
        y : array-like
            Its true positions.
        region, noise, coordinate : default=None
            For this record, as in `TemplateDetector.fit`.
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : MatchDisplay
            With what was drawn.
        """
        detector = unwrap(estimator)
        ((record, found, _),) = detector._search([data], [noise], [coordinate])
        (known,) = as_labels([record], [y], [region], detector.tolerance)
        outcomes = known.outcomes(found.rows["position"])
        return cls._of(record, outcomes, detector.sigma_).plot(ax)

    @classmethod
    def from_outcomes(
        cls,
        data: ArrayLike,
        hits: ArrayLike,
        misses: ArrayLike,
        false: ArrayLike,
        *,
        sigma: Sigma,
        coordinate: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw one record's part of what `cross_validate_detector` returns.

        Parameters
        ----------
        data : array-like
            One signal, image or volume.
        hits, misses, false : array-like
            Positions in it; on the coordinate, if there is one.
        sigma : float or sequence of float
            The peaks' rough width, which sets the size of the close-ups.
        coordinate : array-like, default=None
            The signal's.
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : MatchDisplay
            With what was drawn.
        """
        (record,) = as_records([data], None, [coordinate])
        given = {"hits": hits, "misses": misses, "false": false}
        outcomes = [as_true_positions(p, record, name) for name, p in given.items()]
        return cls._of(record, outcomes, sigma).plot(ax)

    @classmethod
    def _of(cls, record: CheckedRecord, outcomes: Any, sigma: Sigma) -> Self:
        (data, hits), (_, misses), (_, false) = (
            surroundings.in_order(record, positions) for positions in outcomes
        )
        coordinate = None
        if record.axis:
            coordinate = record.as_given(np.sort(record.axis.values)[: len(data)])
        window = surroundings.window(record, sigma)
        return cls(_common.as_picture(data), hits, misses, false, window, coordinate)

    def plot(self, ax: Any = None) -> Self:
        """Draw it.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : MatchDisplay
            Itself.
        """
        mistakes = [name for name in ("misses", "false") if len(getattr(self, name))]
        heights = [3 if self.data.ndim == 1 else 6, *[1.2] * len(mistakes)]
        ax = _common.get_axes(ax, (9, sum(heights)))
        self.ax_, *rows = _common.split_axes(ax, len(heights), 1, heights).ravel()
        self.figure_ = self.ax_.figure
        self._draw_record()
        for name, row in zip(mistakes, rows, strict=True):
            self._draw_close_ups(name, _common.split_axes(row, 1, _N_CLOSE_UPS).ravel())
        return self

    def _draw_record(self) -> None:
        ax, data = self.ax_, self.data
        if data.ndim == 1:
            at = np.arange(len(data))
            x = at if self.coordinate is None else self.coordinate
            _panels.draw_curve(ax, x, data, at[:0], slice(0, len(data)), "0.3")
        else:
            plane = np.fmax.reduce(data.reshape(-1, *data.shape[-2:]))
            low, high = _panels.grey_range(plane, self.hits[:, -2:])
            whole = [slice(0, length) for length in plane.shape]
            style = {"cmap": _common.colormap("gray"), "vmin": low, "vmax": high}
            _panels.draw_plane(ax, plane, np.empty((0, 2)), whole, **style)
        for name, marker in _STYLES.items():
            marks = getattr(self, name)
            if data.ndim == 1:
                xy = [
                    np.interp(marks[:, 0], at, v) for v in (_panels.as_numbers(x), data)
                ]
            else:
                xy = [marks[:, -1], marks[:, -2]]
            ax.scatter(*xy, 60, label=f"{name}: {len(marks):,}", zorder=3, **marker)
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)

    def _draw_close_ups(self, name: str, axes: NDArray) -> None:
        """Some mistakes of this kind, evenly spaced through their list."""
        positions = getattr(self, name)
        count = min(len(positions), len(axes))
        positions = positions[np.linspace(0, len(positions) - 1, count).astype(int)]
        color = _STYLES[name]["edgecolors"]
        for ax, stamp in zip(
            axes, cut_stamps(self.data, positions, self.window), strict=False
        ):
            picture = _common.middle_plane(stamp)
            if picture.ndim == 1:
                ax.axvline(len(picture) // 2, color=color, linewidth=0.8)
                ax.plot(picture, color="0.3", linewidth=0.7)
                ax.set_xlim(0, len(picture) - 1)
            else:
                ax.imshow(picture, cmap=_common.colormap("gray"))
            ax.set(xticks=[], yticks=[])
            ax.spines[:].set(color=color, linewidth=1.5)
        axes[0].set_ylabel(name)
        for ax in axes[count:]:
            ax.set_axis_off()
