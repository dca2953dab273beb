"""The review of stamps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._introspection import find_transformer
from skshape._review.cards import BATCH, Card, Subject, check_limit
from skshape._review.page import write_page
from skshape._review.pictures import encode
from skshape._validation.layout import arrange, guess_channel_axis, read_layout
from skshape._validation.parameters import Width
from skshape.io._contents import PathLike


def by_channel(
    X: NDArray, model: Any, sample_shape: Width | None, channel_axis: int | None
) -> NDArray:
    """A view as (stamps, channels, ...); by default as the model takes them."""
    features = find_transformer(model)
    if (
        features
        and sample_shape is None
        and channel_axis is None
        and np.prod(X.shape[1:]) == np.prod(features.sample_shape_)
    ):
        return arrange(X, features.sample_shape_, features.channel_axis_, "It")
    axis = guess_channel_axis(X.shape) if channel_axis is None else channel_axis
    return arrange(X, *read_layout(X, sample_shape, axis), "It")


def threshold_of(model: Any, real: object) -> float:
    """The probability of the class `real` above which the model predicts it."""
    threshold = getattr(model, "best_threshold_", getattr(model, "threshold", "auto"))
    response = getattr(model, "response_method", "auto")
    if isinstance(threshold, str) or response == "decision_function":
        return 0.5
    positive = getattr(model, "pos_label", None)
    positive = model.classes_[-1] if positive is None else positive
    return threshold if positive == real else 1 - threshold


def most_doubtful(probability: NDArray, threshold: float) -> NDArray:
    """The rows, by their distance from the threshold."""
    return np.argsort(abs(probability - threshold), kind="stable")


def write_review(
    path: PathLike,
    stamps: NDArray,
    probability: NDArray | None,
    threshold: float,
    labelled: Any,
    names: dict[str, NDArray],
    limit: int,
    subject: Subject,
) -> str:
    """As `write_page`. `names` are columns that are saved beside each row's number.

    Without a model the stamps are shuffled, so that a few pages are a fair sample of a
    file that is sorted, and start as bogus, which most candidates of a survey are.
    """
    check_limit(limit)
    done, earlier = np.asarray(((), ()) if labelled is None else labelled, int)
    if not (np.isin(earlier, (0, 1)).all() and np.isin(done, range(len(stamps))).all()):
        raise ValueError(
            f"labelled must be rows below {len(stamps)}, and a 1 or a 0 for each."
        )
    if probability is None:
        rows = np.random.default_rng(0).permutation(len(stamps))
    else:
        rows = most_doubtful(probability, threshold)
    unlabelled = rows[~np.isin(rows, done)]
    rows = unlabelled[:limit]
    pictures = [
        picture
        for start in range(0, len(rows), BATCH)
        for picture in encode(stamps[rows[start : start + BATCH]])
    ]
    if probability is None:
        cards = [Card(picture, False, "", 0) for picture in pictures]
    else:
        cards = [
            Card(picture, bool(p >= threshold), f"p {p:.2f}", p)
            for picture, p in zip(pictures, probability[rows].tolist(), strict=True)
        ]
    listed = np.concatenate([rows, done])
    columns = {"row": listed} | {name: each[listed] for name, each in names.items()}
    return write_page(
        path,
        cards,
        columns,
        earlier == 1,
        subject,
        n_unlabelled=len(unlabelled),
        marks_centre=False,
    )
