"""The labelled stamps that ``skshape train`` learns from."""

import math
from argparse import Namespace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape import io
from skshape.cli._console import about

_LABEL_NAMES = ("label", "labels", "y")
_USUAL_LABELS = [("1", "0"), ("1", "-1"), ("true", "false"), ("real", "bogus")]


class Labelled(NamedTuple):
    """Stamps, which of them are real, and any groups."""

    X: NDArray
    is_real: NDArray
    groups: NDArray | None


def read_labelled(args: Namespace) -> Labelled:
    """Read one file with labels, or one file for each class."""
    given = [path is not None for path in (args.file, args.real, args.bogus)]
    if given == [True, False, False]:
        with about(args.file):
            X, _, columns = io.read_stamps(args.file, args.key)
            if not len(X):
                raise ValueError("The file holds no stamps.")
            found = [name for name in columns if name.lower() in _LABEL_NAMES]
            name = args.labels or (found[0] if len(found) == 1 else None)
            is_real = _is_real(_column(columns, name, "labels"), args.pos_label)
            groups = _column(columns, args.groups, "groups") if args.groups else None
        return Labelled(X, is_real, groups)
    if given != [False, True, True]:
        raise ValueError("Give either one FILE with labels, or --real and --bogus.")

    stamps, ids = [], []
    for path in (args.real, args.bogus):
        with about(path):
            X, _, columns = io.read_stamps(path, args.key)
            stamps.append(X)
            ids += [_column(columns, args.groups, "groups")] if args.groups else []
    is_real = np.repeat([True, False], list(map(len, stamps)))
    return Labelled(_join(*stamps), is_real, np.concatenate(ids) if ids else None)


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
            f"Choose {option}=NAME from what has one value for each stamp: "
            f"{list(columns)}. For files of one class each, use --real and --bogus."
        )
    values = columns[name]
    if np.ma.is_masked(values) or np.any(values != values):
        raise ValueError(f"{name!r} has missing values. Fill them, or drop those rows.")
    return np.asarray(values)


def _is_real(labels: NDArray, pos_label: str | None) -> NDArray:
    if labels.dtype.kind == "f" and np.all(labels % 1 == 0):
        labels = labels.astype(int)
    words = np.strings.lower(np.strings.strip(labels.astype(str)))
    classes = np.unique(words).tolist()
    usual = [pair[0] for pair in _USUAL_LABELS if set(classes) <= set(pair)]
    positive = pos_label.lower() if pos_label else next(iter(usual), None)
    if positive not in classes:
        raise ValueError(
            f"The labels are {classes[:20]}. Name that of real stamps with "
            "pos_label=LABEL; all others then count as bogus."
        )
    return words == positive
