"""Which of a file's or a model's labels stands for real stamps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_USUAL_PAIRS = [("1", "0"), ("1", "-1"), ("true", "false")]
_UNRATED_WORDS = ["not classified", "unclassified", "unknown", "unrated", "unsure"]
_REAL_WORDS = {"real", "valid"}
_BOGUS_WORDS = {"bogus", "noise", "spurious", "artefact", "artifact"}


def is_unrated(labels: NDArray) -> NDArray:
    """Mask of the labels that say that nobody has decided."""
    return np.isin(_without_key(_as_words(labels)), _UNRATED_WORDS)


def is_real(labels: NDArray, pos_label: str | None, hint: object = None) -> NDArray:
    """Whether each label is that of real stamps; an error where that is not plain.

    `hint` is a model's own positive class. That may as well be the artefacts', so it
    counts only where the labels say nothing.
    """
    words = _as_words(labels)
    classes = np.unique(words).tolist()
    hinted = None if hint is None else _as_words(np.array([hint]))[0]
    positive = pos_label.strip().lower() if pos_label else _usual(classes, hinted)
    if positive not in classes:
        raise ValueError(
            f"The labels are {classes[:20]}. Name that of real stamps with "
            "--pos-label=LABEL; all others then count as bogus."
        )
    return words == positive


def _as_words(labels: NDArray) -> NDArray:
    if labels.dtype.kind == "f" and np.all(labels % 1 == 0):
        labels = labels.astype(int)
    return np.strings.lower(np.strings.strip(labels.astype(str)))


def _without_key(words: Any) -> NDArray:
    """KBMOD ends a label in the key that gives it, as in "Valid (1)"."""
    return np.strings.strip(np.strings.rstrip(words, "(0123456789)"))


def _usual(classes: list[str], hint: str | None) -> str | None:
    if len(classes) != 2:
        return None
    words = dict(zip(classes, _without_key(classes).tolist(), strict=True))
    if real := next((c for c in classes if words[c] in _REAL_WORDS), None):
        return real
    if _BOGUS_WORDS.intersection(words.values()):
        return next((c for c in classes if words[c] not in _BOGUS_WORDS), None)
    for real, bogus in _USUAL_PAIRS:
        if {real, bogus} == set(classes):
            return None if hint == bogus else real
    return hint
