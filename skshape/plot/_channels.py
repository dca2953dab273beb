"""Each channel of a record, with the events and the regions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from skshape._detection.records.frames import make_records
from skshape._validation.data import as_positions, column_names
from skshape.plot import _common, _panels

_SHOWS = 3.0  # errors by which an event's amplitude in a channel differs from 0
_MOST_IN_A_ROW = 4  # of images
_RIM = "#f0e442"


class ChannelDisplay:
    """A panel for each channel, with a mark at each event that shows in it.

    That is its strongest, and any where its amplitude is beyond three times its error.
    Of a volume, the maxima along its first axis are shown.

    Parameters
    ----------
    channels : ndarray
        Signals, images or volumes along the first axis, with NaN where one is missing.
    positions : ndarray of shape (k, ndim)
        Those of the events, in samples.
    shows : boolean ndarray of shape (k, n_channels)
        Whether each shows in each channel.
    regions : ndarray of the shape of a channel, default=None
        Labels, whose rims are drawn.
    names : sequence of str, default=None
        What to call the channels.

    Attributes
    ----------
    axes_ : ndarray of matplotlib.axes.Axes, of shape (n_channels,)
        Those of the channels.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape import detect
    >>> from skshape.datasets import make_five_peaks
    >>> from skshape.plot import ChannelDisplay
    >>> signal, _, _ = make_five_peaks()
    >>> leads = np.column_stack([signal, np.random.default_rng(0).normal(size=1000)])
    >>> table = detect(leads, 12, channel_axis=1)
    >>> ChannelDisplay.from_table(leads, table, channel_axis=1).shows.sum(axis=0)
    array([5, 0])
    """

    def __init__(
        self,
        channels: NDArray,
        positions: NDArray,
        shows: NDArray,
        *,
        regions: NDArray | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.channels = channels
        self.positions = positions
        self.shows = shows
        self.regions = regions
        self.names = names

    @classmethod
    def from_table(
        cls,
        data: ArrayLike,
        table: Any,
        *,
        channel_axis: int | None = None,
        regions: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        ax: Any = None,
    ) -> Self:
        """Show what `skshape.detect` or `skshape.measure` gave.

        Parameters
        ----------
        data : array-like
            One signal, image or volume.
        table : structured ndarray
            Its rows.
        channel_axis, regions : default=None
            As in `skshape.detect`.
        names : sequence of str, default=None
            What to call the channels.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : ChannelDisplay
            The numbers and the axes.
        """
        (record,) = make_records(data, None, None, None, regions, channel_axis)
        channels = np.stack([_common.as_picture(c.data) for c in record.channels])
        if len(channels) > 1 and "amplitude_channel_0" not in column_names(table):
            raise ValueError(
                "The table has no columns for channels. Give the one channel that was "
                "searched as data, without channel_axis."
            )
        levels = np.zeros((len(table), len(channels)))
        for k in range(len(channels)):
            if f"amplitude_channel_{k}" in column_names(table):
                size = abs(table[f"amplitude_channel_{k}"])
                error = table[f"amplitude_error_channel_{k}"]
                np.divide(size, error, levels[:, k], where=error > 0)
        shows = levels >= np.minimum(levels.max(axis=1, keepdims=True), _SHOWS)
        labels = None if record.regions is None else _common.as_picture(record.regions)
        positions = as_positions(table, "table").reshape(-1, record.data.ndim)
        return cls(channels, positions, shows, regions=labels, names=names).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw in the place of `ax`, or in a new figure; returns the display."""
        count, is_signal = len(self.channels), self.channels.ndim == 2
        n_columns = 1 if is_signal else min(count, _MOST_IN_A_ROW)
        n_rows = -(-count // n_columns)
        size = (11, 1 + 0.9 * n_rows) if is_signal else (4.5 * n_columns, 4.8 * n_rows)
        ax = _common.get_axes(ax, size)
        self.figure_ = ax.get_figure()
        sharing = {"sharex": True, "sharey": not is_signal}
        panels = _common.split_axes(ax, n_rows, n_columns, **sharing).ravel()
        self.axes_ = panels[:count]
        for panel in panels[count:]:
            panel.remove()
        names = self.names or [f"channel {k}" for k in range(count)]
        draw = self._draw_signal if is_signal else self._draw_image
        for k, (panel, name) in enumerate(zip(self.axes_, names, strict=True)):
            draw(panel, self.channels[k], self.positions[self.shows[:, k]], name)
        return self

    def _draw_signal(self, ax: Any, values: NDArray, marks: NDArray, name: str) -> None:
        x = np.arange(len(values))
        _panels.draw_curve(ax, x, values, marks[:, 0], slice(0, len(x)), "black")
        ax.set_ylabel(name, parse_math=False)
        ax.set_xlabel("sample" if ax is self.axes_[-1] else "")
        if self.regions is not None:
            for rim in np.flatnonzero(np.diff(self.regions)):
                ax.axvline(rim + 0.5, color=_RIM)

    def _draw_image(self, ax: Any, values: NDArray, marks: NDArray, name: str) -> None:
        plane, marks = _flattened(values), marks[:, -2:]
        style = {"cmap": _common.colormap("gray")}
        style["clim"] = _panels.grey_range(plane, marks)
        _panels.draw_plane(
            ax, plane, marks, [slice(0, n) for n in plane.shape], **style
        )
        title = f"{name}: {len(marks):,} of {len(self.positions):,}"
        ax.set_title(title, parse_math=False)
        if self.regions is not None:
            labels = _flattened(self.regions)
            is_rim = labels != ndimage.minimum_filter(labels, 2)
            is_rim |= labels != ndimage.maximum_filter(labels, 2)
            rows, columns = np.nonzero(is_rim)
            ax.plot(columns - 0.5, rows - 0.5, ".", color=_RIM, markersize=0.6)


def _flattened(values: NDArray) -> NDArray:
    return np.fmax.reduce(values) if values.ndim == 3 else values
