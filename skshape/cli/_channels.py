"""The channels that ``--channels`` and ``--channel-axis`` name."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape import io
from skshape._validation.data import check_channel_axis
from skshape.io._contents import check_fits_in_memory
from skshape.io._frames import Frame

Read = Callable[[str | None], tuple[io.Record, Any]]


def has_channels(args: Namespace) -> bool:
    """Whether the options ask for them."""
    return bool(args.channels) or args.channel_axis is not None


def read_channels(read: Read, args: Namespace) -> dict[str, tuple[io.Record, Any]]:
    """By name. `read` gives a record and its noise by their key."""
    if args.channel_axis is None:
        if args.key:
            raise ValueError("Give either --key or --channels.")
        names, each = args.channels, [read(name) for name in args.channels]
    else:
        record, noise = read(args.key)
        axis = check_channel_axis(args.channel_axis, record.data.shape, False)
        known = list(map(str, range(record.data.shape[axis])))
        names = args.channels or known
        if not set(names) <= set(known):
            raise ValueError(f"With --channel-axis, choose --channels from {known}.")
        each = [(_channel(record, axis, int(name)), noise) for name in names]
    if len(set(names)) < len(names):
        raise ValueError("--channels names one twice.")
    shapes = {n: record.data.shape for n, (record, _) in zip(names, each, strict=True)}
    if len(set(shapes.values())) > 1:
        raise ValueError(f"The channels must have one shape; they have {shapes}.")
    return dict(zip(names, each, strict=True))


def stacked(channels: list[Frame], axis: int) -> Frame:
    """As one, with the channels on this axis."""
    ndim = channels[0].data.ndim
    check_fits_in_memory(sum(channel.data.nbytes for channel in channels))

    def stack(arrays: Any) -> Any:
        if np.ndim(arrays[0]) == 0:
            return arrays[0]
        arrays = [a[(None,) * (ndim - a.ndim)] for a in arrays]
        return (np.ma if any(map(np.ma.is_masked, arrays)) else np).stack(arrays, axis)

    return Frame(*map(stack, zip(*channels, strict=True)))


def _channel(record: io.Record, axis: int, k: int) -> io.Record:
    index, ndim = (slice(None),) * axis + (k,), record.data.ndim
    others = {n: a[index] if a.ndim == ndim else a for n, a in record.others.items()}
    return replace(
        record,
        data=record.data[index],
        coordinate=None if axis == ndim - 1 else record.coordinate,
        has_frames=record.has_frames and axis > 0,
        others=others,
        _locate=partial(_locate, record, axis, k),
        _layout=None,
    )


def _locate(record: io.Record, axis: int, k: int, positions: NDArray) -> dict:
    return record.locate(np.insert(positions, axis, k, axis=1))
