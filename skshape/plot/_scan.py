"""A signal or an image beside its ln BF, with marks on what was found."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from skshape._introspection import unwrap
from skshape._validation.data import as_positions, as_searchable, central
from skshape.bayes import scan
from skshape.plot import _common
from skshape.plot._common import MARK, POSITIVE


class ScanDisplay:
    """Data and their ln BF, with a threshold and marks at given positions.

    Of a volume, the maxima along its first axis are shown.

    Parameters
    ----------
    data : ndarray
        A signal, an image or a volume, with NaN where it is missing.
    log_bayes : ndarray of the shape of `data`
        The result of `skshape.scan`.
    threshold : float, default=0
        Drawn as a line under a signal. An image's ln BF is white up to it.
    positions : ndarray of shape (k, ndim), default=None
        Places to mark, in samples.
    coordinate : ndarray of shape (len(data),), default=None
        A signal's horizontal axis, in place of the sample's index.

    Attributes
    ----------
    axes_ : ndarray of matplotlib.axes.Axes, of shape (2,)
        Those of the data and of ln BF.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skshape import detect
    >>> from skshape.datasets import make_five_peaks
    >>> from skshape.plot import ScanDisplay
    >>> from skshape.templates import gaussian
    >>> signal, _, _ = make_five_peaks()
    >>> found = detect(signal, 12)
    >>> display = ScanDisplay.from_template(signal, gaussian(150, 12), positions=found)
    >>> display.positions.shape
    (5, 1)
    """

    def __init__(
        self,
        data: NDArray,
        log_bayes: NDArray,
        *,
        threshold: float = 0,
        positions: NDArray | None = None,
        coordinate: NDArray | None = None,
    ) -> None:
        self.data = data
        self.log_bayes = log_bayes
        self.threshold = threshold
        self.positions = positions
        self.coordinate = coordinate

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        data: ArrayLike,
        *,
        threshold: float = 0,
        positions: ArrayLike | None = None,
        coordinate: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Scan with a detector's template, and mark its detections.

        Parameters
        ----------
        estimator : TemplateDetector
            A fitted detector, or a search over one.
        data : array-like
            One signal, image or volume.
        threshold : float, default=0
            The level of ln BF to show.
        positions : array-like or a table from `detect`, default=None
            Places to mark in place of the detections.
        coordinate : array-like of shape (len(data),), default=None
            A signal's horizontal axis.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : ScanDisplay
            The numbers and the axes.
        """
        detector, data = unwrap(estimator), as_searchable(data, "data")
        check_is_fitted(detector)
        positions = detector.detect([data])[0] if positions is None else positions
        shape = detector.template_.shape
        inside = central(shape, list(map(min, shape, data.shape)))
        return cls.from_template(
            data,
            detector.template_[inside],
            sign=detector.sign,
            background=detector.background,
            threshold=threshold,
            positions=positions,
            coordinate=coordinate,
            ax=ax,
        )

    @classmethod
    def from_template(
        cls,
        data: ArrayLike,
        template: ArrayLike,
        *,
        sign: str = "positive",
        background: int = 0,
        threshold: float = 0,
        positions: ArrayLike | None = None,
        coordinate: ArrayLike | None = None,
        ax: Any = None,
    ) -> Self:
        """Scan with a template array.

        Parameters
        ----------
        data : array-like
            One signal, image or volume.
        template : array-like
            The shape to look for.
        sign : {"positive", "negative", "both"}, default="positive"
            The sign of the amplitude.
        background : {0, 1, 2}, default=0
            Degree of the background in each window.
        threshold : float, default=0
            The level of ln BF to show.
        positions : array-like or a table from `detect`, default=None
            Places to mark, of shape (k, ndim) or, in a signal, (k,).
        coordinate : array-like of shape (len(data),), default=None
            A signal's horizontal axis.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : ScanDisplay
            The numbers and the axes.
        """
        values = _common.as_picture(as_searchable(data, "data"))
        marks = as_positions([] if positions is None else positions, "positions")
        if len(marks) and marks.shape[1] != values.ndim:
            raise ValueError(
                f"positions must have shape (k, {values.ndim}); got {marks.shape}."
            )
        if coordinate is not None and np.shape(coordinate) != (values.size,):
            raise ValueError(
                "coordinate must have one value for each sample of a signal."
            )
        return cls(
            values,
            scan(values, template, sign=sign, background=background),
            threshold=threshold,
            positions=marks.reshape(-1, values.ndim),
            coordinate=None if coordinate is None else np.asarray(coordinate, float),
        ).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw in the place of `ax`, or in a new figure; returns the display."""
        is_signal = self.data.ndim == 1
        ax = _common.get_axes(ax, (9, 4.5) if is_signal else (11, 4.6))
        self.figure_ = ax.get_figure()
        grid = (2, 1) if is_signal else (1, 2)
        self.axes_ = _common.split_axes(
            ax, *grid, sharex=True, sharey=not is_signal
        ).ravel()
        marks = (
            np.empty((0, self.data.ndim)) if self.positions is None else self.positions
        )
        (self._draw_signal if is_signal else self._draw_image)(marks)
        return self

    def _draw_signal(self, marks: NDArray) -> None:
        index = np.arange(len(self.data))
        x = index if self.coordinate is None else self.coordinate
        for panel, values, color, label in [
            (self.axes_[0], self.data, "black", "data"),
            (self.axes_[1], self.log_bayes, POSITIVE, "ln BF"),
        ]:
            panel.plot(x, values, color=color, linewidth=0.7)
            at = [np.interp(marks[:, 0], index, line) for line in (x, values)]
            panel.scatter(*at, facecolors="none", edgecolors=MARK, zorder=3)
            panel.set_ylabel(label)
            panel.margins(x=0)
        self.axes_[1].axhline(
            self.threshold, color="0.4", linestyle="--", linewidth=0.8
        )
        self.axes_[1].set_xlabel("sample" if self.coordinate is None else "coordinate")

    def _draw_image(self, marks: NDArray) -> None:
        for panel, values, name, label in [
            (self.axes_[0], self.data, "gray", "data"),
            (self.axes_[1], self.log_bayes, "Blues", "ln BF"),
        ]:
            plane = np.fmax.reduce(values) if values.ndim == 3 else values
            known = plane[~np.isnan(plane)]
            low, high = np.quantile(known if len(known) else [0, 1], [0.005, 0.999])
            if values is self.log_bayes:
                low, high = self.threshold, max(high, self.threshold + 1)
            image = panel.imshow(plane, _common.colormap(name), clim=(low, high))
            self.figure_.colorbar(image, ax=panel, shrink=0.85, extend="both")
            size = np.clip(2e4 / max(plane.shape), 10, 120)
            style = {"facecolors": "none", "edgecolors": MARK, "linewidths": 0.7}
            panel.scatter(marks[:, -1], marks[:, -2], size, **style)
            panel.set_title(label)
