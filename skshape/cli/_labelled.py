"""The labelled stamps that ``skshape train`` learns from."""

import math
import warnings
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape import io
from skshape.cli import _catalogue, _classes
from skshape.cli._console import about
from skshape.cli._stamps import read_stamps

_LABEL_NAMES = ("label", "labels", "user_class")  # the last is KBMOD's
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


class Labelled(NamedTuple):
    """Stamps, which of them are real, any groups, and the columns to learn from."""

    X: NDArray
    is_real: NDArray
    groups: NDArray | None
    catalogue: dict[str, NDArray]
    rows: NDArray  # in the file; those of a bogus file follow those of the real one

    def take(self, rows: NDArray) -> "Labelled":
        """Only these rows."""
        groups = None if self.groups is None else self.groups[rows]
        catalogue = {name: values[rows] for name, values in self.catalogue.items()}
        return Labelled(
            self.X[rows], self.is_real[rows], groups, catalogue, self.rows[rows]
        )


def read_labelled(args: Namespace) -> Labelled:
    """Read one file with labels, one file for each class, or only the bogus one."""
    given = [path is not None for path in (args.file, args.real, args.bogus)]
    if given == [True, False, False]:
        return _read(args.file, args)
    if given == [False, False, True]:
        if args.catalogue:
            raise ValueError("--with needs --real: injected sources have no columns.")
        return _read(args.bogus, args, False)
    if given != [False, True, True]:
        raise ValueError(
            "Give one FILE with labels, or --real and --bogus, or --bogus alone."
        )
    real, bogus = _read(args.real, args, True), _read(args.bogus, args, False)
    return concatenate(real, bogus)


def labels_file(args: Namespace) -> Path | None:
    """That of a review, if ``--labels`` names one."""
    is_file = args.labels and Path(args.labels).suffix.lower() in _TABLE_SUFFIXES
    return Path(args.labels) if is_file else None


def _read(path: Path, args: Namespace, all_real: bool | None = None) -> Labelled:
    review = labels_file(args) if all_real is None else None
    with about(path):
        X, _, columns = read_stamps(path, args.key)
        if not len(X):
            raise ValueError("The file holds no stamps.")
        rows, is_real = np.arange(len(X)), np.full(len(X), all_real)
        if all_real is None and not review:
            rows, is_real = _labels(columns, args)
        groups = _column(columns, args.groups, "groups") if args.groups else None
        catalogue = _catalogue.select(columns, args.catalogue)
    if review:
        with about(review):
            rows, is_real = io.read_labels(review, len(X), file=path)
    data = Labelled(X, np.zeros(len(X), bool), groups, catalogue, np.arange(len(X)))
    data.is_real[rows] = is_real
    return data if len(rows) == len(X) else data.take(rows)


def _labels(columns: dict[str, NDArray], args: Namespace) -> tuple[NDArray, NDArray]:
    """The rows that have a label, and which of those are real."""
    name = args.labels or _usual_labels(columns)
    if name in args.catalogue:
        raise ValueError(f"{name!r} holds the labels; take it out of --with.")
    labels = _column(columns, name, "labels")
    rows = np.flatnonzero(~_classes.is_unrated(labels))
    if n_unrated := len(labels) - len(rows):
        warnings.warn(f"{n_unrated:,} stamps are unrated, and left out.", stacklevel=1)
    if len(np.unique(labels[rows])) < 2:
        raise ValueError(
            f"All labels are {labels[rows[0] if len(rows) else 0]}, and two classes "
            "are needed. If all the stamps are artefacts, give the file as --bogus."
        )
    return rows, _classes.is_real(labels[rows], args.pos_label)


def _usual_labels(columns: dict[str, NDArray]) -> str | None:
    """The one column that is named as labels are. Beside an x, y is a position."""
    names = [name.lower() for name in columns]
    usual = _LABEL_NAMES if "x" in names else (*_LABEL_NAMES, "y")
    found = [name for name in columns if name.lower() in usual]
    return found[0] if len(found) == 1 else None


def concatenate(real: Labelled, bogus: Labelled) -> Labelled:
    """The rows of both."""
    return Labelled(
        _join(real.X, bogus.X),
        np.append(real.is_real, bogus.is_real),
        None if real.groups is None else np.append(real.groups, bogus.groups),  # type: ignore[arg-type]
        {
            name: np.append(v, bogus.catalogue[name])
            for name, v in real.catalogue.items()
        },
        np.append(real.rows, len(real.rows) + bogus.rows),
    )


def _join(real: NDArray, bogus: NDArray) -> NDArray:
    """Both in one array; flat rows take the other's shape."""
    shape = max(real.shape[1:], bogus.shape[1:], key=len)
    if not {real.shape[1:], bogus.shape[1:]} <= {shape, (math.prod(shape),)}:
        raise ValueError(
            f"Real stamps have shape {real.shape[1:]} and bogus ones "
            f"{bogus.shape[1:]}. Cut them to the same."
        )
    return np.ma.concatenate([X.reshape(-1, *shape) for X in (real, bogus)])


def _column(columns: dict[str, NDArray], name: str | None, option: str) -> NDArray:
    if name not in columns:
        raise ValueError(
            f"Choose --{option}=NAME from what has one value for each stamp: "
            f"{list(columns)}. For files of one class each, use --real and --bogus."
        )
    values = columns[name]
    if np.ma.is_masked(values) or np.any(values != values):
        raise ValueError(f"{name!r} has missing values. Fill them, or drop those rows.")
    return np.asarray(values)
