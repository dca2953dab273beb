"""The labelled frames that a detector learns from: their points and their regions."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape import TemplateDetector, io
from skshape._validation.data import as_positions
from skshape.cli._frames import Source, arguments
from skshape.io._frames import Frame
from skshape.metrics import match_positions

_RANGE = re.compile(r"(?:(\w+)=)?(\d*):(\d*)")
_FEW = 5  # points, which may agree with anything by chance


class Example(NamedTuple):
    """A frame, the indices of its true positions, and a mask of what was labelled."""

    frame: Frame
    points: NDArray
    region: NDArray


def at(mask: NDArray, points: NDArray) -> NDArray:
    """The mask's value at the sample nearest to each point."""
    nearest = points.round().astype(int).clip(0, np.subtract(mask.shape, 1))
    return mask[tuple(nearest.T)]


def is_mask_file(region: str) -> bool:
    """Whether this value of ``--region`` names a file."""
    return bool(Path(region).suffix) and not re.fullmatch(r".*:[\d.]*", region)


def read_region(text: str, source: Source) -> NDArray:
    """A mask of the data's shape, in the file's order."""
    shape = source.record.data.shape
    if text == "all":
        return np.broadcast_to(True, shape)
    if is_mask_file(text):
        mask = np.ma.filled(abs(io.read_data(text)[0]) > 0, False)
        if mask.shape != shape[-mask.ndim :]:
            raise ValueError(f"{text} has shape {mask.shape}, and the data {shape}.")
        return np.broadcast_to(mask, shape)

    spatial = range(source.has_frames, len(shape))
    axes = dict(zip("xyz", reversed(spatial), strict=False))
    axes |= {"frame": 0} if source.has_frames else {}
    spans = [slice(None)] * len(shape)
    for k, part in enumerate(text.split(",")):
        match = _RANGE.fullmatch(part.strip().lower())
        axis = match and (axes.get(match[1]) if match[1] else k)
        if not match or axis is None or axis >= len(shape):
            raise ValueError(
                f"--region has {part!r}. Give ranges of samples as in x=0:100, for any "
                f"of {', '.join(axes)}; or a mask's file; or all."
            )
        spans[axis] = slice(*(int(end) if end else None for end in match.groups()[1:]))
    mask = np.zeros(shape, bool)
    mask[tuple(spans)] = True
    if not mask.any():
        raise ValueError(f"--region={text} lies outside the data, of shape {shape}.")
    return mask


def check_points(
    readings: list[NDArray], source: Source, rules: TemplateDetector
) -> NDArray:
    """The reading of the points that suits the data; their axes must not be swapped.

    In a square image only the peaks that the `rules` find can tell.
    """
    shape, ndim = source.shape, source.frames[0].data.ndim

    def n_outside(points: NDArray) -> int:
        return int(((points < -1) | (points > shape)).any(axis=1).sum())

    def swapped(points: NDArray) -> list[NDArray]:
        return [
            np.hstack([points[:, :-n], points[:, : -n - 1 : -1]])
            for n in range(2, ndim + 1)
        ]

    inside = [points for points in readings if not n_outside(points)]
    others = [p for points in readings for p in swapped(points) if not n_outside(p)]
    cure = (
        "Their axes seem swapped: X counts columns and Y rows, while axis-0 and "
        "position_0 count along the array's first axis."
    )
    if not inside:
        raise ValueError(
            f"{min(map(n_outside, readings))} of the {len(readings[0])} points lie "
            f"outside the data, of shape {shape}. "
            + (cure if others else "Are they this file's, and counted in samples?")
        )
    if len(inside + others) == 1 or not len(inside[0]):
        return inside[0]

    found = [as_positions(t, "table") for t in rules.detect(**arguments(source.frames))]

    def n_on_peaks(points: NDArray, reach: float = 1) -> int:
        return sum(
            len(match_positions(true, peaks, reach * (rules.tolerance or 0))[0])
            for true, peaks in zip(_by_frame(points, source), found, strict=True)
        )

    best = max(inside, key=n_on_peaks)
    for reach in (1, 1 / 3):  # in a crowded field, any point is near some peak
        n_given = n_on_peaks(best, reach)
        n_swapped = max((n_on_peaks(points, reach) for points in others), default=0)
        if n_swapped >= 2 * n_given + _FEW:
            raise ValueError(
                f"{n_given} of the {len(best)} points lie on a peak, and {n_swapped} "
                f"would with their axes in the other order. {cure}"
            )
    return best


def as_examples(points: NDArray, region: NDArray, source: Source) -> list[Example]:
    """One for each frame that has a labelled part."""
    masks, examples = region if source.has_frames else [region], []
    for frame, true, mask in zip(
        source.frames, _by_frame(points, source), masks, strict=True
    ):
        if mask.any():
            mask = mask if frame.rows is None else mask[frame.rows]
            examples.append(Example(frame, true[at(mask, true)], mask))
    n_left_out = len(points) - sum(len(example.points) for example in examples)
    text = f"{n_left_out} of the {len(points)} points lie outside --region"
    if n_left_out > len(points) / 2:
        raise ValueError(f"{text}. In it, x counts columns and y rows.")
    if n_left_out:
        warnings.warn(f"{text}, and are left out.", stacklevel=1)
    return examples


def _by_frame(points: NDArray, source: Source) -> list[NDArray]:
    if not source.has_frames:
        return [points]
    frames = points[:, 0].round()
    for frame in frames[(frames < 0) | (frames >= len(source.frames))][:1]:
        raise ValueError(
            f"A point lies outside the data: in frame {frame:.0f}, counted from 0, of "
            f"{len(source.frames)}."
        )
    return [points[frames == i, 1:] for i in range(len(source.frames))]
