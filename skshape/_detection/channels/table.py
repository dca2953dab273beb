"""One row for each event, which holds the rows of its channels."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.peaks import make_unknown, peak_table, select
from skshape._detection.query import Query


def channel_frames(records: NDArray, n_channels: int) -> NDArray:
    """The frames of these records: all of the first's channels, then the next's."""
    return (n_channels * records[:, None] + np.arange(n_channels)).ravel()


def in_each_channel(given: NDArray, n_channels: int) -> NDArray:
    """The given peaks of each record, in the frame of each of its channels."""
    if n_channels == 1:
        return given
    rows = select(given, np.arange(len(given)).repeat(n_channels))
    rows["frame"] = channel_frames(given["frame"], n_channels)
    return select(rows, rows["frame"].argsort(kind="stable"))


def of_channels(rows: NDArray) -> NDArray:
    """Those of shape (events, channels), even if there is only one channel."""
    return rows["channels"] if "channels" in (rows.dtype.names or ()) else rows[:, None]


def as_event_rows(query: Query, rows: NDArray) -> NDArray:
    """From the channels' rows, in their own units. An event's frame is its record.

    It has the strongest channel's fields, but for those that add up. Channels may have
    unlike units, so its `height` and `contrast` count noise levels.
    """
    n, ndim = query.n_channels, rows["position"].shape[1]
    record, channel = np.divmod(rows["frame"], n)
    keys = rows["number"] if query.is_measuring else rows["position"]
    distinct, event = np.unique(np.c_[record, keys], axis=0, return_inverse=True)
    index = np.full((len(distinct), n), -1)
    index[event.ravel(), channel] = np.arange(len(rows))
    snr = np.where(index >= 0, np.nan_to_num(rows["snr"], nan=-1e9)[index], -np.inf)
    strongest = index[np.arange(len(index)), snr.argmax(axis=1)]

    each = select(rows, np.where(index >= 0, index, strongest[:, None]).ravel())
    make_unknown(each, index.ravel() < 0)
    each = each.reshape(-1, n)
    events, names = peak_table(len(index), ndim, n), list(rows.dtype.names or ())
    events[names], events["channels"] = select(rows, strongest)[names], each
    events["frame"] = distinct[:, 0]

    signs = np.ones(each.shape)
    if query.sign == 0 and not query.is_measuring:
        signs = np.sign(each["amplitude"]) * np.sign(events["amplitude"])[:, None]
    for name in ("amplitude", "area"):
        events[name] = _total(signs * each[name])
        events[f"{name}_error"] = np.sqrt(_total(each[f"{name}_error"] ** 2))
    for name in ("log_bayes", "baseline"):
        events[name] = _total(each[name])
    events["snr"] = events["height"] = np.sqrt(_total(each["snr"].clip(0) ** 2))
    events["contrast"] = in_noise_levels(each, "contrast")
    events["is_saturated"] = each["is_saturated"].any(axis=1)
    return events


def in_noise_levels(channels: NDArray, name: str) -> NDArray:
    """The length of a kind of amplitude over the channels, each in its own errors."""
    with np.errstate(divide="ignore", invalid="ignore"):
        levels = channels[name] * channels["snr"].clip(0) / channels["height"]
    return np.sqrt(np.nansum(levels**2, axis=1))


def _total(values: NDArray) -> NDArray:
    """Over the channels that have a value; NaN if none has."""
    return np.where(np.isnan(values).all(axis=1), np.nan, np.nansum(values, axis=1))
