"""The labelled frames that a detector learns from: their points and their regions."""

import re
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape import TemplateDetector
from skshape._detection.learning.misplaced import check_inside, check_on_peaks
from skshape._detection.records.record import nearest_samples
from skshape.cli._frames import read_map
from skshape.io._frames import Frame, Source, arguments
from skshape.io._points import by_frame, by_verdict

_RANGE = re.compile(r"(?:(\w+)=)?(\d*):(\d*)")


class Example(NamedTuple):
    """A frame, its true and false points, and the labelled part."""

    name: str
    frame: Frame
    points: NDArray
    rejected: NDArray
    region: NDArray


def _inside(mask: NDArray, frame: Frame, points: NDArray) -> NDArray:
    """The points whose nearest sample is under the mask."""
    return points[mask[*nearest_samples(frame.to_rows(points), mask.shape).T]]


def is_mask_file(region: str) -> bool:
    """Whether this value of ``--region`` names a file."""
    return bool(Path(region).suffix) and not re.fullmatch(r".*:[\d.]*", region)


def read_region(text: str, source: Source) -> NDArray:
    """A mask of the data's shape, in the file's order."""
    shape = source.record.data.shape
    if text == "all":
        return np.broadcast_to(True, shape)
    if is_mask_file(text):
        mask = np.ma.filled(abs(read_map(text, shape)) > 0, False)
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


def check_points(points: NDArray, source: Source, rules: TemplateDetector) -> None:
    """Raise if they lie outside the data, or if their axes seem swapped."""
    true, shape = by_frame(points, source), source.frame_shape
    if source.whole.places is None:  # else the fit checks them, on those
        check_inside(np.concatenate(true), np.subtract(shape, 0.5), 1, "it", shape)
    if len(shape) > 1 and len(points):
        peaks = rules.predict(**arguments(source.frames))
        check_on_peaks(true, peaks, rules.tolerance or 0)


def as_examples(
    points: NDArray,
    is_real: NDArray | None,
    region: NDArray,
    source: Source,
    file: Path,
) -> list[Example]:
    """One for each frame that has a labelled part."""
    true, false = by_verdict(points, is_real, source)
    masks, examples = region if source.has_frames else [region], []
    for k, (frame, mask) in enumerate(zip(source.frames, masks, strict=True)):
        if mask.any():
            name = f"frame {k} of {file.name}" if source.has_frames else file.name
            y, rejected = (_inside(mask, frame, each) for each in (true[k], false[k]))
            examples.append(Example(name, frame, y, rejected, mask))
    n_left_out = len(points) - sum(len(e.points) + len(e.rejected) for e in examples)
    text = f"{n_left_out} of the {len(points)} points lie outside --region"
    if n_left_out > len(points) / 2:
        raise ValueError(f"{text}. In it, x counts columns and y rows.")
    if n_left_out:
        warnings.warn(f"{text}, and are left out.", stacklevel=1)
    return examples


def fit_arguments(examples: list[Example], is_review: bool) -> dict[str, Any]:
    """Those of `TemplateDetector.fit`."""
    rejected = [example.rejected for example in examples]
    return arguments([example.frame for example in examples]) | {
        "y": [example.points for example in examples],
        "region": [example.region for example in examples],
        "rejected": rejected if is_review else None,
    }
