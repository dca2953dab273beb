"""The channels that ``--channels`` and ``--channel-axis`` name, as one source."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from skshape import io
from skshape._validation.data import check_channel_axis
from skshape.io._frames import Source


def has_channels(args: Namespace) -> bool:
    """Whether the options ask for them."""
    return bool(args.channels) or args.channel_axis is not None


def read_channels(
    read: Callable[[str | None], tuple[io.Record, object]],
    as_source: Callable[[io.Record, object], Source],
    args: Namespace,
) -> Source:
    """`read` gives a record and its noise by their key, for `as_source`."""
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
    sources = [as_source(*pair) for pair in each]
    if len({source.shape for source in sources}) > 1:
        shapes = {name: s.shape for name, s in zip(names, sources, strict=True)}
        raise ValueError(f"The channels must have one shape; they have {shapes}.")
    frames = [
        channels[0]._replace(channels=channels)
        for channels in zip(*(source.frames for source in sources), strict=True)
    ]
    return sources[0]._replace(frames=frames, channel_names=tuple(names))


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
