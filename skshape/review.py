"""Pages on which a person corrects a model's verdicts, for it to learn from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skshape._introspection import unwrap
from skshape._review import candidates, stamps
from skshape._review.cards import Subject
from skshape._validation.layout import as_batch
from skshape._validation.parameters import Width
from skshape.detection import TemplateDetector
from skshape.io import Points
from skshape.io._contents import PathLike
from skshape.plot._common import positive_class, probability_of


def review_stamps(
    X: ArrayLike,
    path: PathLike,
    estimator: Any = None,
    *,
    labelled: tuple[ArrayLike, ArrayLike] | None = None,
    ids: ArrayLike | None = None,
    pos_label: object = None,
    sample_shape: Width | None = None,
    channel_axis: int | None = None,
    limit: int = 5000,
) -> None:
    """Write a page on which to label stamps, the most doubtful first.

    The page needs no server. It saves a table that `skshape.io.read_labels` reads.

    Parameters
    ----------
    X : array-like
        The stamps, one in each row.
    path : str or path
        The HTML file to write.
    estimator : classifier, default=None
        Fitted, with `predict_proba`. Without one, the stamps are shuffled, and all
        start as bogus.
    labelled : pair of array-like, default=None
        The rows and labels of an earlier review. They are not shown again, and are
        saved with the new ones.
    ids : array-like of shape (n_stamps,), default=None
        Names to show and to save.
    pos_label : object, default=None
        The class of real stamps; by default the estimator's last.
    sample_shape, channel_axis : default=None
        As in `make_stamp_classifier`; by default the estimator's.
    limit : int, default=5000
        The most stamps to put on the page.

    Examples
    --------
    >>> from skshape import make_stamp_classifier, review_stamps
    >>> from skshape.datasets import make_stamps
    >>> X, y = make_stamps(200, random_state=0)
    >>> model = make_stamp_classifier().fit(X[:100], y[:100])
    >>> review_stamps(X[100:], "review.html", model)
    """
    batch, probability, threshold = as_batch(X, 1), None, 0.5
    if ids is not None and np.shape(ids) != (len(batch),):
        raise ValueError(f"ids must have an entry for each of the {len(batch)} stamps.")
    if estimator is not None:
        real = positive_class(estimator, pos_label)
        probability = probability_of(estimator, X, real)
        threshold = stamps.threshold_of(estimator, real)
    pictures = stamps.by_channel(batch, estimator, sample_shape, channel_axis)
    names = {} if ids is None else {"id": np.asarray(ids)}
    stamps.write_review(
        path, pictures, probability, threshold, labelled, names, limit, Subject()
    )


def review_detections(
    X: Sequence[ArrayLike],
    path: PathLike,
    detector: TemplateDetector,
    *,
    labelled: Points | None = None,
    noise: Sequence[Any] | None = None,
    coordinate: Sequence[Any] | None = None,
    limit: int = 5000,
) -> None:
    """Write a page on which to label a search's candidates, the most doubtful first.

    The page needs no server. It saves a table that `skshape.io.read_points` reads,
    with positions in samples.

    Parameters
    ----------
    X : list of array-like
        Signals, images or volumes.
    path : str or path
        The HTML file to write.
    detector : TemplateDetector
        Fitted, with or without true positions.
    labelled : pair of lists, default=None
        The true and the rejected positions of an earlier review, as `fit` takes them.
        They are not shown again, and are saved with the new ones.
    noise, coordinate : list, default=None
        For each of X, as in `detect`.
    limit : int, default=5000
        The most candidates to put on the page.

    Examples
    --------
    >>> from skshape import TemplateDetector, review_detections
    >>> from skshape.datasets import make_image
    >>> image, _, _ = make_image(random_state=0)
    >>> review_detections([image], "review.html", TemplateDetector(1.5).fit([image]))
    """
    detector = unwrap(detector)
    check_is_fitted(detector)
    records = detector._records(X, noise, coordinate, detector.template_.ndim)
    names = {"frame": np.arange(len(records))} if len(records) > 1 else {}
    candidates.write_review(path, detector, records, labelled, limit, names, Subject())
