"""A signal or an image, taken apart into a baseline, its peaks and a residual."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from skshape._detection.query import Found
from skshape._detection.records.model import by_channel, draw_peaks, make_model
from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.table import public_table
from skshape._introspection import unwrap
from skshape._validation.data import as_positions
from skshape._validation.parameters import Sigma, Width
from skshape._validation.template import TemplatesLike
from skshape.detection import TemplateDetector
from skshape.measuring import measure_records
from skshape.plot import _common, _panels
from skshape.plot._common import NEGATIVE, POSITIVE

_RESIDUAL = 7.5  # times its median size, or 5 noise levels: where its colours end
_GAP = 30  # usual steps of the coordinate, across which no line is drawn


class PeakFitDisplay:
    """Data, their baseline, each fitted peak and the residual.

    An area can be trusted where the residual under its peak looks like the noise
    elsewhere. Of a volume, the extremes along its first axis are shown. A long or
    crowded record also gets a close-up of a typical part.

    Parameters
    ----------
    data : ndarray
        A signal, an image or a volume, with NaN where it is missing.
    baseline : ndarray of the shape of `data`
        That of the table, and of the model of `skshape.detect`.
    components : sparse array of shape (n_detections, data.size)
        Each peak's fitted form above the baseline. Steps add up to a staircase.
    table : structured ndarray of shape (n_detections,)
        What was measured, as from `skshape.detect` or `skshape.measure`.
    noise : ndarray of the shape of `data`, default=None
        Each sample's standard deviation. The residual is drawn in units of it.
    coordinate : ndarray of shape (len(data),), default=None
        A signal's horizontal axis, in any order: numbers or times.
    coordinate_label, data_label : str, default=None
        What to call the coordinate and the data.

    Attributes
    ----------
    axes_ : ndarray of matplotlib.axes.Axes, of shape (2,) or (4,)
        For a signal, those of the fit and the residual. For an image, those of the
        data, the baseline, the peaks and the residual.
    close_up_axes_ : ndarray of matplotlib.axes.Axes, of that shape or (0,)
        Those of any close-up.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skshape.datasets import make_five_peaks
    >>> from skshape.plot import PeakFitDisplay
    >>> signal, _, _ = make_five_peaks()
    >>> PeakFitDisplay.from_data(signal, 12).components.shape
    (5, 1000)
    """

    def __init__(
        self,
        data: NDArray,
        baseline: NDArray,
        components: csr_array,
        table: NDArray,
        *,
        noise: NDArray | None = None,
        coordinate: NDArray | None = None,
        coordinate_label: str | None = None,
        data_label: str | None = None,
    ) -> None:
        self.data = data
        self.baseline = baseline
        self.components = components
        self.table = table
        self.noise = noise
        self.coordinate = coordinate
        self.coordinate_label = coordinate_label
        self.data_label = data_label

    @property
    def fit(self) -> NDArray:
        """The baseline plus all the peaks."""
        return self.baseline + self.components.sum(axis=0).reshape(self.data.shape)

    @property
    def residual(self) -> NDArray:
        """The data less the fit, in the data's units."""
        return self.data - self.fit

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        data: ArrayLike,
        *,
        noise: ArrayLike | None = None,
        coordinate: ArrayLike | None = None,
        baseline: ArrayLike | None = None,
        coordinate_label: str | None = None,
        data_label: str | None = None,
        channel: int = 0,
        ax: Any = None,
    ) -> Self:
        """Show what a detector lists. Peaks that it rejects stay in the residual.

        Parameters
        ----------
        estimator : TemplateDetector
            A fitted detector, or a search over one.
        data : array-like
            One signal, image or volume.
        noise, coordinate, baseline : array-like, default=None
            As in `skshape.detect`.
        coordinate_label, data_label : str, default=None
            What to call the coordinate and the data.
        channel : int, default=0
            Which to show, if the detector has a `channel_axis`.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : PeakFitDisplay
            The numbers and the axes.
        """
        detector = unwrap(estimator)
        if not isinstance(detector, TemplateDetector):
            raise ValueError(
                "estimator must be a fitted TemplateDetector, or a search over one; "
                f"got {type(detector).__name__}. For a stamp, use FitDisplay."
            )
        ((record, found, probability),) = detector._search(
            [data], [noise], [coordinate], True, [baseline]
        )
        record, found = record.channels[channel], by_channel(found)[channel]
        display = cls._of(detector._fitted_options(), record, found, probability)
        display.coordinate_label, display.data_label = coordinate_label, data_label
        return display.plot(ax)

    @classmethod
    def from_data(
        cls,
        data: ArrayLike,
        sigma: Sigma | None = None,
        *,
        noise: ArrayLike | None = None,
        coordinate: ArrayLike | None = None,
        baseline: ArrayLike | None = None,
        coordinate_label: str | None = None,
        data_label: str | None = None,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Search as `skshape.detect` does, and show what it finds.

        Parameters
        ----------
        data : array-like
            One signal, image or volume.
        sigma : float or sequence of float, default=None
            Rough width of a peak. None finds it from the data.
        noise, coordinate, baseline : array-like, default=None
            As in `skshape.detect`.
        coordinate_label, data_label : str, default=None
            What to call the coordinate and the data.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.
        **options
            The other parameters of `skshape.detect`, such as `template`.

        Returns
        -------
        display : PeakFitDisplay
            The numbers and the axes.
        """
        detector = TemplateDetector(sigma, **options)
        return cls.from_estimator(
            detector.fit([data], noise=[noise], coordinate=[coordinate]),
            data,
            noise=noise,
            coordinate=coordinate,
            baseline=baseline,
            coordinate_label=coordinate_label,
            data_label=data_label,
            ax=ax,
        )

    @classmethod
    def from_positions(
        cls,
        data: ArrayLike,
        positions: ArrayLike,
        sigma: Sigma | None = None,
        *,
        vary: str | Iterable[str] = (),
        template: TemplatesLike = "gaussian",
        noise: ArrayLike | None = None,
        coordinate: ArrayLike | None = None,
        baseline: ArrayLike | None = None,
        width: Width | None = None,
        background: int = 1,
        coordinate_label: str | None = None,
        data_label: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Measure as `skshape.measure` does, and show the fit.

        Parameters
        ----------
        data : array-like
            One signal, image or volume.
        positions, sigma, vary, template, noise, coordinate, baseline, width, background
            As in `skshape.measure`.
        coordinate_label, data_label : str, default=None
            What to call the coordinate and the data.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : PeakFitDisplay
            The numbers and the axes.
        """
        record = CheckedRecord.make(data, noise, coordinate, baseline=baseline)
        options = Options.for_measuring(sigma, template, width, background, None)
        options, (found,) = measure_records(options, [record], positions, vary, True)
        display = cls._of(options, record, found)
        display.coordinate_label, display.data_label = coordinate_label, data_label
        return display.plot(ax)

    @classmethod
    def _of(
        cls,
        options: Options,
        record: CheckedRecord,
        found: Found,
        probability: NDArray | None = None,
    ) -> Self:
        """The display of what was measured, not yet drawn."""
        values, axis = _common.as_picture(record.data), record.axis
        errors = None if record.noise is None else _common.as_picture(record.noise)
        if errors is not None:
            values[np.isnan(errors)] = np.nan
        return cls(
            values,
            make_model(options, record, found).baseline,
            draw_peaks(options, record, found.rows),
            public_table(found.rows, record, options.template, probability),
            noise=errors,
            coordinate=axis.to_coordinate(axis.values) if axis else None,
        )

    def plot(self, ax: Any = None) -> Self:
        """Draw in the place of `ax`, or in a new figure; returns the display."""
        residual = self.residual / (1 if self.noise is None else self.noise)
        name = "residual" if self.noise is None else "residual / noise"
        draw = self._draw_signal if self.data.ndim == 1 else self._draw_image
        views = draw(ax, residual, name)
        self.figure_ = views[0, 0].get_figure()
        self.axes_, self.close_up_axes_ = views[0], views[1:].ravel()
        return self

    @property
    def _centers(self) -> NDArray:
        return self.table["position_0" if self.coordinate is None else "coordinate"]

    def _draw_signal(self, ax: Any, residual: NDArray, name: str) -> NDArray:
        x = np.arange(len(self.data)) if self.coordinate is None else self.coordinate
        order = x.argsort(kind="stable")[: np.isfinite(x).sum()]
        marks = x[order].searchsorted(self._centers)[:, None]
        part = _panels.close_up(order.shape, marks)
        ax = _common.get_axes(ax, (13 if part else 9, 5))
        views = _common.split_axes(ax, 2, 1 + len(part), (3, 1), sharex="col").T

        for (top, bottom), span in zip(views, [slice(None), *part], strict=True):
            shown = order[span]
            if part and span == slice(None):  # too much to show in detail
                whole, no_marks = slice(0, len(shown)), np.empty(0)
                for panel, values in [(top, self.data), (bottom, residual)]:
                    _panels.draw_curve(
                        panel, x[shown], values[shown], no_marks, whole, "black"
                    )
                    _panels.shade(panel, x[order[part[0]]][[0, -1]])
            else:
                self._draw_detail(top, bottom, x, shown, residual)
            bottom.axhline(0, color=POSITIVE, linewidth=1)
            label = "sample" if self.coordinate is None else "coordinate"
            bottom.set_xlabel(self.coordinate_label or label, parse_math=False)
        views[0, 0].set_ylabel(self.data_label or "data", parse_math=False)
        views[0, 1].set_ylabel(name)
        if part:
            views[1, 0].set_title("close-up", fontsize="medium")
        return views

    def _draw_detail(
        self, top: Any, bottom: Any, x: NDArray, shown: NDArray, residual: NDArray
    ) -> None:
        at, dots = _panels.as_numbers(x[shown]), {"color": "0.3", "markersize": 2}
        top.plot(at, self.data[shown], ".", label="data", **dots)
        bottom.plot(at, residual[shown], ".", **dots)
        if self.noise is not None:
            ends = (self.data[shown] + side * self.noise[shown] for side in (-1, 1))
            top.vlines(at, *ends, color="0.8", linewidth=0.6, zorder=0)

        steps = np.diff(at)
        gaps = 1 + np.flatnonzero(steps > _GAP * np.median(steps[steps > 0]))
        at, baseline, fit = (
            np.insert(values, gaps, np.nan)
            for values in (at, self.baseline[shown], self.fit[shown])
        )
        are_peaks = ~np.isnan(self.table["area"])  # steps show in the fit alone
        components = self.components[np.flatnonzero(are_peaks)][:, shown]
        for k, row in enumerate(np.flatnonzero(np.diff(components.indptr))):
            peak = np.insert(components[[row]].toarray()[0], gaps, 0)
            style = {"color": f"C{(0, 2, 4)[k % 3]}", "alpha": 0.3, "linewidth": 0}
            label = None if k else "each peak"
            top.fill_between(
                at, baseline, baseline + peak, peak != 0, label=label, **style
            )
        top.plot(at, fit, color=POSITIVE, linewidth=1.2, label="fit")
        if are_peaks.any() or not len(self.table):
            top.plot(
                at, baseline, "--", color=NEGATIVE, linewidth=1.2, label="baseline"
            )
        centers = _panels.as_numbers(self._centers)
        inside = (centers >= at[0]) & (centers <= at[-1])
        levels = centers[inside], self.table["baseline"][inside]
        top.plot(*levels, "^", color=NEGATIVE, markersize=4, label="in the table")
        top.legend(fontsize="small")
        for panel in (top, bottom):
            _panels.format_axis(panel, x)

    def _draw_image(self, ax: Any, residual: NDArray, name: str) -> NDArray:
        is_measured = np.isfinite(self.table["amplitude"])
        marks = as_positions(self.table[is_measured], "table")[:, -2:]
        part = _panels.close_up(self.data.shape[-2:], marks)
        ax = _common.get_axes(ax, (14, 7 if part else 3.9))
        views = _common.split_axes(ax, 1 + bool(part), 4, sharex="row", sharey="row")
        data, baseline, peaks, residual = map(
            _extremes, (self.data, self.baseline, self.fit - self.baseline, residual)
        )
        limits = np.array(_panels.grey_range(data, marks))
        floor, half = _median(baseline), _RESIDUAL * _median(abs(residual)) or 1
        for panels, plane, title, colors, clim, shown in [
            (views[:, 0], data, self.data_label or "data", "gray", limits, marks[:0]),
            (views[:, 1], baseline, "baseline", "gray", limits, marks[:0]),
            (views[:, 2], peaks, "peaks", "gray", limits - floor, marks),
            (views[:, 3], residual, name, "RdBu_r", (-half, half), marks[:0]),
        ]:
            style = {"cmap": _common.colormap(colors), "clim": clim}
            style["is_signed"] = plane is residual
            whole = [slice(0, n) for n in plane.shape]
            image = _panels.draw_plane(panels[0], plane, shown, whole, **style)
            panels[0].set_title(title, parse_math=False)
            if part:
                _panels.draw_plane(panels[1], plane, shown, part, **style)
                _panels.outline(panels[0], *part)
            panels[0].get_figure().colorbar(
                image, ax=list(panels), location="bottom", shrink=0.85, extend="both"
            )
        return views


def _median(values: NDArray) -> float:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else 0.0


def _extremes(values: NDArray) -> NDArray:
    """An image as it is; of a volume, what is farthest from its median."""
    if values.ndim == 2:
        return values
    plane = np.nan_to_num(abs(values - _median(values)), nan=-1).argmax(axis=0)
    return np.take_along_axis(values, plane[None], 0)[0]
