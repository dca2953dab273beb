"""``skshape review``."""

import shlex
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skshape import TemplateDetector, io
from skshape._introspection import unwrap
from skshape._review import candidates, stamps
from skshape._review.cards import Subject
from skshape.cli import _detector, _outputs, _vet
from skshape.cli._console import about
from skshape.cli._frames import read_source
from skshape.cli._parser.values import given_options, wrong_options
from skshape.cli._retraining import training_command
from skshape.cli._stamps import read_stamps
from skshape.io._frames import Source, arguments
from skshape.io._labels import labels_of
from skshape.io._listing import checksum, rows_of_others
from skshape.io._open import open_file
from skshape.io._points import by_verdict, read_positions


def run(args: Namespace) -> int:
    """Write the page, and say what to do with it."""
    inputs = [args.file, *filter(None, [args.model, args.labels])]
    _outputs.check_outputs([args.output], [*inputs, *_detector.option_files(args)])
    model = None
    if args.model:
        with about(args.model):
            model = io.load_model(args.model)
    are_stamps = _are_stamps(model, args)
    if wrong := wrong_options(args, "stamps" if are_stamps else "detector"):
        kind = "a search" if are_stamps else "stamps, with --stamps"
        raise ValueError(f"{wrong[0][0]} is for {kind}.")
    given = dict(given_options(args, "stamps" if are_stamps else "detector"))
    given |= {"--channel-axis": args.channel_axis, "--key": args.key}
    saved_as = (_review_stamps if are_stamps else _review_search)(model, args)
    print(f"Open {args.output} in a browser, label, and save. Then run:")
    print(shlex.join(training_command(args.file, saved_as, are_stamps, given, model)))
    return 0


def _are_stamps(model: object, args: Namespace) -> bool:
    """A model says which kind of file it takes."""
    if model is None:
        return bool(args.stamps)
    return bool(args.stamps) or not isinstance(unwrap(model), TemplateDetector)


def _review_stamps(model: object, args: Namespace) -> str:
    probability, threshold = None, 0.5
    if model is None:
        with about(args.file):
            X, _, columns = read_stamps(args.file, args.key)
    else:
        (X, _, columns), probability, _, real = _vet.vet(model, args)
        threshold = stamps.threshold_of(model, real)
    names = _file_columns(args.file, len(X))
    if args.id:
        if args.id not in columns:
            raise ValueError(f"Choose --id=NAME from {list(columns)}.")
        names["id"] = _as_written(args.file, args.id, columns[args.id])
    labelled = None
    if args.labels:
        with about(args.labels):
            labelled = labels_of(args.labels, len(X), args.file, may_have_none=True)
    with about(args.file):
        X = stamps.by_channel(X, model, args.sample_shape, args.channel_axis)
        subject = _subject(args, args.key or getattr(model, "keys_", []))
        return stamps.write_review(
            args.output, X, probability, threshold, labelled, names, args.limit, subject
        )


def _file_columns(file: Path, count: int) -> dict[str, NDArray]:
    values = {"file": str(file), "checksum": checksum(file)}
    return {name: np.broadcast_to(value, count) for name, value in values.items()}


def _as_written(file: Path, name: str, values: NDArray) -> NDArray:
    """A column of names, of which a text file may have such as 1234.10 or 17E7."""
    with open_file(file) as contents:
        entries = [contents.entries[each] for each in contents.find(name)]
        as_text = entries[0].as_text if entries else None
        return np.array(as_text(), str) if as_text else values


def _subject(args: Namespace, channels: Sequence[str]) -> Subject:
    others = rows_of_others(args.labels, args.file) if args.labels else []
    return Subject(args.file.name, channels, others)


def _review_search(model: object, args: Namespace) -> str:
    args.key = _detector.only_key(args)
    if model is None:
        detector = _detector.make_detector(args)
    else:
        detector, args.units = _detector.as_detector(model, args)
        args.key = args.key or getattr(detector, "key_", None)
    with about(args.file):
        source = read_source(args.file, args)
        given = arguments(source.frames)
        if model is None:
            _check_is_no_stack_of_stamps(source, args)
            detector.fit(**given)
        _detector.check_suits(detector, source)
        records = detector._records(**given, ndim=detector.template_.ndim)
    labelled = _earlier_points(source, args) if args.labels else None
    names = _file_columns(args.file, len(records))
    if source.has_frames:
        names["frame"] = np.arange(len(records))
    with about(args.file):
        return candidates.write_review(
            args.output,
            detector,
            records,
            labelled,
            args.limit,
            names,
            _subject(args, source.channel_names),
            source.frames,
        )


def _check_is_no_stack_of_stamps(source: Source, args: Namespace) -> None:
    """Nothing in an array says whether its rows are stamps."""
    shape = source.record.data.shape
    has_more_rows_than_sides = len(shape) > 2 and shape[0] > max(shape[1:])
    if args.stamps is None and args.frames is None and has_more_rows_than_sides:
        raise ValueError(
            f"The data have shape {shape}. Add --stamps if each row is one, or "
            "--no-stamps to search them."
        )


def _earlier_points(source: Source, args: Namespace) -> io.Points:
    with about(args.labels):
        points, is_real = read_positions(
            args.labels, source, args.file, args.units, may_have_none=True
        )
        return io.Points(*by_verdict(points, is_real, source))
