"""A signal or an image beside its ln BF, with marks on what was found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from skshape._detection.records.record import CheckedRecord
from skshape._introspection import unwrap
from skshape._validation.data import as_positions, as_searchable, central
from skshape.bayes import scan
from skshape.plot import _common, _panels
from skshape.plot._common import POSITIVE


class ScanDisplay:
    """Data and their ln BF, with a threshold and marks at given positions.

    Of a volume, the maxima along its first axis are shown. A long or crowded record
    also gets a close-up of a typical part, which is outlined on the whole.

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
        A signal's horizontal axis, in place of the sample's index: numbers or times.
    coordinate_label, data_label : str, default=None
        What to call the coordinate and the data.

    Attributes
    ----------
    axes_ : ndarray of matplotlib.axes.Axes, of shape (2,)
        Those of the data and of ln BF.
    close_up_axes_ : ndarray of matplotlib.axes.Axes, of shape (2,) or (0,)
        Those of any close-up.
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
        coordinate_label: str | None = None,
        data_label: str | None = None,
    ) -> None:
        self.data = data
        self.log_bayes = log_bayes
        self.threshold = threshold
        self.positions = positions
        self.coordinate = coordinate
        self.coordinate_label = coordinate_label
        self.data_label = data_label

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        data: ArrayLike,
        *,
        threshold: float = 0,
        positions: ArrayLike | None = None,
        coordinate: ArrayLike | None = None,
        coordinate_label: str | None = None,
        data_label: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Scan with a detector's template, and mark its detections.

        Of a dict of templates, the greatest ln BF at each sample is shown.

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
            A signal's horizontal axis: numbers or times. A detector that was fitted on
            a coordinate searches on this one; ln BF takes the samples as even.
        coordinate_label, data_label : str, default=None
            What to call the coordinate and the data.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : ScanDisplay
            The numbers and the axes.
        """
        detector = unwrap(estimator)
        if detector.channel_axis is not None:
            raise ValueError("For a detector of channels, use ChannelDisplay.")
        data = as_searchable(data, "data")
        check_is_fitted(detector)
        searched_on = coordinate if detector.has_coordinate_ else None
        if positions is None:
            (positions,) = detector.detect([data], coordinate=[searched_on])
        templates = [detector.template_]
        if isinstance(detector.template, Mapping):
            record = CheckedRecord.make(data, None, searched_on)
            templates = detector._fitted_options().drawn_templates(record)
        return cls._from_templates(
            data,
            [t[central(t.shape, [*map(min, t.shape, data.shape)])] for t in templates],
            {"sign": detector.sign, "background": detector.background},
            threshold=threshold,
            positions=positions,
            coordinate=coordinate,
            coordinate_label=coordinate_label,
            data_label=data_label,
        ).plot(ax)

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
        coordinate_label: str | None = None,
        data_label: str | None = None,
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
            A signal's horizontal axis: numbers or times.
        coordinate_label, data_label : str, default=None
            What to call the coordinate and the data.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : ScanDisplay
            The numbers and the axes.
        """
        return cls._from_templates(
            as_searchable(data, "data"),
            [template],
            {"sign": sign, "background": background},
            threshold=threshold,
            positions=positions,
            coordinate=coordinate,
            coordinate_label=coordinate_label,
            data_label=data_label,
        ).plot(ax)

    @classmethod
    def _from_templates(
        cls,
        data: NDArray,
        templates: Sequence[ArrayLike],
        options: dict[str, Any],
        *,
        positions: ArrayLike | None,
        coordinate: ArrayLike | None,
        **style: Any,
    ) -> Self:
        values = _common.as_picture(data)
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
            reduce(np.fmax, (scan(values, t, **options) for t in templates)),
            positions=marks.reshape(-1, values.ndim),
            coordinate=None if coordinate is None else np.asarray(coordinate),
            **style,
        )

    def plot(self, ax: Any = None) -> Self:
        """Draw in the place of `ax`, or in a new figure; returns the display."""
        marks = self.positions
        marks = np.empty((0, self.data.ndim)) if marks is None else marks
        is_signal = self.data.ndim == 1
        part = _panels.close_up(self.data.shape[-2:], marks[:, -2:])
        if is_signal:
            ax = _common.get_axes(ax, (13 if part else 9, 4.5))
        else:
            ax = _common.get_axes(ax, (11, 9.2 if part else 4.6))
        self.figure_, n_views = ax.get_figure(), 2 if part else 1
        if is_signal:
            views = _common.split_axes(ax, 2, n_views, sharex="col").T
            self._draw_signal(views, marks[:, 0], part)
        else:
            views = _common.split_axes(ax, n_views, 2, sharex="row", sharey="row")
            self._draw_image(views, marks[:, -2:], part)
        self.axes_, self.close_up_axes_ = views[0], views[1:].ravel()
        return self

    def _draw_signal(self, views: NDArray, marks: NDArray, part: list[slice]) -> None:
        has_coordinate = self.coordinate is not None
        x = (
            self.coordinate
            if self.coordinate is not None
            else np.arange(len(self.data))
        )
        label = self.coordinate_label or "coordinate" if has_coordinate else "sample"
        for (top, bottom), span in zip(views, [slice(0, len(x)), *part], strict=True):
            _panels.draw_curve(top, x, self.data, marks, span, "black")
            _panels.draw_curve(bottom, x, self.log_bayes, marks, span, POSITIVE)
            bottom.axhline(self.threshold, color="0.4", linestyle="--", linewidth=0.8)
            bottom.set_xlabel(label, parse_math=False)
        views[0, 0].set_ylabel(self.data_label or "data", parse_math=False)
        views[0, 1].set_ylabel("ln BF")
        for span in part:
            views[1, 0].set_title("close-up", fontsize="medium")
            for panel in views[0]:
                _panels.shade(panel, x[span][[0, -1]])

    def _draw_image(self, views: NDArray, marks: NDArray, part: list[slice]) -> None:
        for panels, values, name, label in [
            (views[:, 0], self.data, "gray", self.data_label or "data"),
            (views[:, 1], self.log_bayes, "Blues", "ln BF"),
        ]:
            plane = np.fmax.reduce(values) if values.ndim == 3 else values
            low, high = _panels.grey_range(plane, marks)
            if values is self.log_bayes:
                low, high = self.threshold, max(high, self.threshold + 1)
            style = {"cmap": _common.colormap(name), "clim": (low, high)}
            whole = [slice(0, n) for n in plane.shape]
            image = _panels.draw_plane(panels[0], plane, marks, whole, **style)
            panels[0].set_title(label, parse_math=False)
            if part:
                _panels.draw_plane(panels[1], plane, marks, part, **style)
                panels[1].set_title("close-up", fontsize="medium")
                _panels.outline(panels[0], *part)
            self.figure_.colorbar(
                image, ax=list(panels), shrink=0.85 / len(panels), extend="both"
            )
