"""The labelled stamps that ``skshape train`` learns from."""

import math
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape import io
from skshape.cli import _catalogue, _classes
from skshape.cli._console import about

_LABEL_NAMES = ("label", "labels", "y")


class Labelled(NamedTuple):
    """Stamps, which of them are real, any groups, and the columns to learn from."""

    X: NDArray
    is_real: NDArray
    groups: NDArray | None
    catalogue: dict[str, NDArray]

    def take(self, rows: NDArray) -> "Labelled":
        """Only these rows."""
        groups = None if self.groups is None else self.groups[rows]
        catalogue = {name: values[rows] for name, values in self.catalogue.items()}
        return Labelled(self.X[rows], self.is_real[rows], groups, catalogue)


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


def _read(path: Path, args: Namespace, all_real: bool | None = None) -> Labelled:
    with about(path):
        X, _, columns = io.read_stamps(path, args.key)
        if not len(X):
            raise ValueError("The file holds no stamps.")
        is_real = np.full(len(X), all_real)
        if all_real is None:
            found = [name for name in columns if name.lower() in _LABEL_NAMES]
            name = args.labels or (found[0] if len(found) == 1 else None)
            if name in args.catalogue:
                raise ValueError(f"{name!r} holds the labels; take it out of --with.")
            labels = _column(columns, name, "labels")
            if len(np.unique(labels)) < 2:
                raise ValueError(
                    f"All labels are {labels[0]}, and two classes are needed. If all "
                    "the stamps are artefacts, give the file as --bogus."
                )
            is_real = _classes.is_real(labels, args.pos_label)
        groups = _column(columns, args.groups, "groups") if args.groups else None
        return Labelled(X, is_real, groups, _catalogue.select(columns, args.catalogue))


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
