"""From a signal, image or volume to a table of what is in it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshape._base import VersionedEstimator
from skshape._detection.options import Options
from skshape._execution.tiles import map_parts
from skshape._validation.data import (
    as_array,
    as_positions,
    as_searchable,
    copy_into,
    is_table,
    result_dtype,
)
from skshape._validation.examples import common_shape
from skshape._validation.parameters import (
    Sigma,
    Width,
    check_positive,
    check_width,
)
from skshape._validation.template import TemplateLike, as_fitted, check_template
from skshape.metrics import match_positions


def detect(
    data: ArrayLike,
    sigma: Sigma | None = None,
    *,
    template: TemplateLike = "gaussian",
    width: Width | None = None,
    scales: Sequence[float] | None = None,
    sign: str = "positive",
    background: int = 1,
    false_alarms: float = 0.05,
    min_amplitude: float | str | None = None,
    min_distance: float | None = None,
    n_jobs: int | None = None,
) -> NDArray:
    """Find every place where the template stands out of the noise.

    The noise is measured from the data, and may be correlated or vary across it.
    Overlapping peaks are fitted together.

    Parameters
    ----------
    data : array-like
        A signal, an image or a volume. NaN, inf and masked samples are left out.
        Memory maps and Dask arrays are read tile by tile.
    sigma : float or sequence of float, default=None
        Rough width of a peak in samples, or one per axis; within a factor of two
        will do. None finds it from the data.
    template : str, callable or array-like, default="gaussian"
        A name from `skshape.templates`, a function of shape and sigma, or an array
        centred on index ``width // 2``. An array needs no `sigma`.
    width : int or sequence of int, default=None
        Size of the window in which a peak and its background are fitted. None reaches
        4 sigma to either side, 8 for a step, and is an array's own shape.
    scales : sequence of float, default=None
        Multiples of `sigma` and `width` to search at. None is ``(1, 2)`` for peaks in
        a signal, and ``(1,)`` otherwise or with ``min_amplitude="auto"``.
    sign : {"positive", "negative", "both"}, default="positive"
        Whether to list peaks, dips or both.
    background : {0, 1, 2}, default=1
        Degree of the background under each peak: an offset, a slope or a curve.
    false_alarms : float, default=0.05
        How many detections to expect, on average, in pure noise of the data's size.
    min_amplitude : float or "auto", default=None
        The least absolute amplitude to list, in the data's units. ``"auto"`` keeps
        the bright population, following slow changes in its height.
    min_distance : float, default=None
        Of peaks closer than this many samples, list only the greatest.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Returns
    -------
    table : structured ndarray of shape (n_detections,)
        In array order, with the fields

        - ``position_0``, ``position_1``, ...: the centre, between samples;
        - ``amplitude``: the multiple of the template, negative for a dip;
        - ``sigma``: the best scale's, or a fitted one where the data show that to be
          wrong; the geometric mean, if there is one per axis;
        - ``snr``: the size of the matched filter's response, in noise levels;
        - ``log_bayes``: ln BF of its window, with other peaks taken off.

    Examples
    --------
    >>> from skshape import detect
    >>> from skshape.datasets import make_five_peaks
    >>> signal, true_positions, _ = make_five_peaks()
    >>> detect(signal, sigma=12)["position_0"].round(-1)
    array([100., 250., 510., 670., 840.])
    """
    data = as_searchable(data, "data")
    options = Options(
        sigma, template, width, scales, sign, background,
        false_alarms, min_amplitude, min_distance, n_jobs,
    ).resolve(data)  # fmt: skip
    return options.table(options.by_rules(data), data.ndim)


def cut_stamps(data: ArrayLike, positions: ArrayLike, width: Width) -> NDArray:
    """Cut out the samples around each position.

    Parameters
    ----------
    data : array-like
        A signal, an image or a volume. Axes before those that `positions` has are
        channels, and are kept.
    positions : array-like of shape (k, ndim) or (k,), or a table from `detect`
        The nearest sample to each lands on index ``width // 2``.
    width : int or sequence of int
        Size of a stamp, or one per axis.

    Returns
    -------
    stamps : ndarray of shape ``(k, ..., *width)``
        Floats, with NaN beyond the edge and where `data` is masked.

    Examples
    --------
    >>> from skshape import cut_stamps
    >>> cut_stamps([5, 6, 7, 8], [0, 2.2], width=3)
    array([[nan,  5.,  6.],
           [ 6.,  7.,  8.]])
    """
    data = as_array(data, "data")
    flat = np.ndim(positions) == 1 and not is_table(positions)
    centers = as_positions(positions, "positions")
    ndim = data.ndim if flat and not len(centers) else centers.shape[1]
    if ndim > data.ndim or (flat and ndim < data.ndim):
        raise ValueError(
            f"positions have {ndim} coordinate(s) each, but data has shape "
            f"{data.shape}. Pass an array of shape (k, ndim), even for one position."
        )
    window, shape = check_width(width, ndim), data.shape[-ndim:]
    starts = (
        np.floor(centers + 0.5).astype(int).reshape(-1, ndim) - np.array(window) // 2
    )
    low, high = starts.clip(0, shape), (starts + window).clip(0, shape)
    parts = [(..., *map(slice, *ends)) for ends in zip(low, high, strict=True)]
    pieces = map_parts(lambda piece, _: piece, data, parts, None)

    stamps = np.full(
        (len(starts), *data.shape[:-ndim], *window), np.nan, result_dtype(data)
    )
    for stamp, piece, first, last in zip(
        stamps, pieces, low - starts, high - starts, strict=True
    ):
        copy_into(stamp[(..., *map(slice, first, last))], piece)
    return stamps


class TemplateDetector(VersionedEstimator):
    """`detect` as an estimator, which can learn from true positions what to accept.

    X is a list of signals, images or volumes, whose sizes may differ, and y a list of
    their true positions. Fitted with y, it lists candidates well below the noise
    threshold, and a logistic regression on their features picks among them. Fitted
    without, it follows the rules of `detect`.

    Parameters
    ----------
    sigma : float or sequence of float, default=None
        Rough width of a peak in samples, or one per axis. None finds it in `fit`.
    template : str, callable or array-like, default="gaussian"
        As in `detect`, or ``"learned"``: from the data at the true positions or,
        without them, at those of a search for Gaussians.
    width : int or sequence of int, default=None
        Size of the window in which a peak is fitted, and of a learned template.
    scales : sequence of float, default=None
        Multiples of `sigma` and `width` to search at; see `detect`.
    sign : {"positive", "negative", "both"}, default="positive"
        Whether to list peaks, dips or both.
    background : {0, 1, 2}, default=1
        Degree of the background under each peak: an offset, a slope or a curve.
    false_alarms : float, default=0.05
        How many detections to expect in pure noise, if fitted without y.
    min_amplitude : float or "auto", default=None
        The least absolute amplitude to list, or ``"auto"`` for the bright population.
    min_distance : float, default=None
        Of peaks closer than this many samples, list only the greatest.
    tolerance : float, default=None
        How many samples from a true position a detection may lie. Needed to use y.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Attributes
    ----------
    sigma_ : float or sequence of float
        The width in use.
    template_ : ndarray
        The template on its window.
    classifier_ : estimator or None
        The model that accepts candidates; None if the rules do.

    Examples
    --------
    >>> from skshape import TemplateDetector
    >>> from skshape.datasets import make_signal
    >>> X, y, _ = zip(*(make_signal(random_state=seed) for seed in range(6)))
    >>> detector = TemplateDetector(5, tolerance=5).fit(X[:4], y[:4])
    >>> detector.score(X[4:], y[4:])
    1.0
    """

    def __init__(
        self,
        sigma: Sigma | None = None,
        *,
        template: TemplateLike = "gaussian",
        width: Width | None = None,
        scales: Sequence[float] | None = None,
        sign: str = "positive",
        background: int = 1,
        false_alarms: float = 0.05,
        min_amplitude: float | str | None = None,
        min_distance: float | None = None,
        tolerance: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.template = template
        self.width = width
        self.scales = scales
        self.sign = sign
        self.background = background
        self.false_alarms = false_alarms
        self.min_amplitude = min_amplitude
        self.min_distance = min_distance
        self.tolerance = tolerance
        self.n_jobs = n_jobs

    def fit(self, X: Sequence[ArrayLike], y: Sequence[ArrayLike] | None = None) -> Self:
        """Settle the width and the template, and learn from y what to accept.

        Parameters
        ----------
        X : list of array-like
            Signals, images or volumes.
        y : list of array-like, default=None
            For each, the true positions, of shape (k, ndim) or, in a signal, (k,).

        Returns
        -------
        self : object
            The fitted detector.
        """
        arrays = _as_arrays(X)
        truths = None if y is None else self._as_truths(y, arrays)
        given = check_template(self.template)
        options = self._options(
            self.sigma, "gaussian" if given.is_separable else self.template
        ).resolve(*arrays)
        learned = given.learn(lambda: _learn_template(options, arrays, truths))
        if learned.shape:
            options = replace(options, template=learned.source)
        template = (
            learned.source
            if learned.shape
            else options.profile(arrays[0].ndim).window(1)
        )

        self.classifier_ = (
            None if truths is None else self._learn(options, arrays, truths)
        )
        self.sigma_, self.template_ = options.sigma, template
        return self

    def detect(self, X: Sequence[ArrayLike] | ArrayLike) -> list[NDArray] | NDArray:
        """The table of detections in each of X.

        Parameters
        ----------
        X : list of array-like, or array-like
            Signals, images or volumes; or just one.

        Returns
        -------
        tables : list of structured ndarray, or one
            See `skshape.detect`.
        """
        check_is_fitted(self)
        items: Any = X
        if len(items) and np.ndim(items[0]) == self.template_.ndim - 1:
            return self._detect([items])[0]
        return self._detect(items)

    def predict(self, X: Sequence[ArrayLike]) -> list[NDArray]:
        """The positions of the detections in each of X.

        Parameters
        ----------
        X : list of array-like
            Signals, images or volumes.

        Returns
        -------
        positions : list of ndarray
            Each of shape (k, ndim) or, for a signal, (k,).
        """
        check_is_fitted(self)
        found = [as_positions(table, "table") for table in self._detect(X)]
        return [p[:, 0] for p in found] if self.template_.ndim == 1 else found

    def score(self, X: Sequence[ArrayLike], y: Sequence[ArrayLike]) -> float:
        """F1 of the detections within `tolerance`, pooled over X.

        Parameters
        ----------
        X : list of array-like
            Signals, images or volumes.
        y : list of array-like
            For each, the true positions.

        Returns
        -------
        f1 : float
            From 0 to 1.
        """
        arrays = _as_arrays(X)
        pairs = list(zip(self._as_truths(y, arrays), self.predict(arrays), strict=True))
        matched = sum(len(self._match(true, found)) for true, found in pairs)
        total = sum(len(true) + len(found) for true, found in pairs)
        return 2 * matched / total if total else 1.0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    def _options(self, sigma: Sigma | None, template: TemplateLike) -> Options:
        parameters = self.get_params(deep=False) | {
            "sigma": sigma,
            "template": template,
        }
        del parameters["tolerance"]
        return Options(**parameters)

    def _detect(self, X: Sequence[ArrayLike]) -> list[NDArray]:
        ndim = self.template_.ndim
        options = self._options(self.sigma_, as_fitted(self.template, self.template_))
        tables = []
        for data in _as_arrays(X, ndim):
            if self.classifier_ is None:
                peaks = options.by_rules(data)
            else:
                peaks, features = options.candidates(data)
                peaks = (
                    peaks[self.classifier_.predict(features)] if len(peaks) else peaks
                )
            tables.append(options.table(peaks, ndim))
        return tables

    def _learn(
        self, options: Options, arrays: list[NDArray], truths: list[NDArray]
    ) -> Any:
        features, labels = [], []
        for data, true in zip(arrays, truths, strict=True):
            peaks, described = options.candidates(data)
            features.append(described)
            labels.append(
                np.isin(range(len(peaks)), self._match(true, peaks["position"]))
            )
        is_true = np.concatenate(labels)
        if is_true.sum() < sum(map(len, truths)) / 4:
            warnings.warn(
                f"Only {is_true.sum()} of the true positions have a candidate within "
                "tolerance. Are they in samples and in array order, (row, column), and "
                "do sigma and sign suit them?",
                stacklevel=3,
            )
        if is_true.all():  # nothing to tell them from
            return None
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        return (model if is_true.any() else DummyClassifier()).fit(
            np.vstack(features), is_true
        )

    def _match(self, true: NDArray, found: NDArray) -> NDArray:
        return match_positions(
            true, found, check_positive(self.tolerance, "tolerance", zero=True)
        )[1]

    def _as_truths(
        self, y: Sequence[ArrayLike], arrays: list[NDArray]
    ) -> list[NDArray]:
        if self.tolerance is None:
            raise ValueError(
                "Set tolerance to use true positions: how many samples away from one a "
                "detection may lie."
            )
        if len(y) != len(arrays):
            raise ValueError(
                f"y must hold an array of positions for each of the {len(arrays)} in "
                f"X; it has {len(y)} entries."
            )
        truths, ndim = [as_positions(true, "Each of y") for true in y], arrays[0].ndim
        if any(len(true) and true.shape[1] != ndim for true in truths):
            raise ValueError(f"Each of y must have shape (k, {ndim}), like X's axes.")
        return [true.reshape(-1, ndim) for true in truths]


def _as_arrays(X: Any, ndim: int | None = None) -> list[NDArray]:
    items = X.to_numpy() if hasattr(X, "iloc") else X
    if not len(items) or np.ndim(items[0]) == 0:
        raise ValueError("X must be a list of signals or images; for one, pass [data].")
    arrays = [as_searchable(item, "Each of X") for item in items]
    ndim = ndim or arrays[0].ndim
    if any(data.ndim != ndim for data in arrays):
        raise ValueError(
            f"Each of X must have {ndim} axes, like the first seen in fit; their "
            f"shapes include {arrays[-1].shape}. For one signal or image, pass [data]."
        )
    return arrays


def _learn_template(
    options: Options, arrays: list[NDArray], truths: list[NDArray] | None
) -> NDArray:
    ndim = arrays[0].ndim
    if truths is None:
        truths = [options.by_rules(data)["position"] for data in arrays]
    window = options.profile(ndim).window(1).shape
    stamps = np.concatenate(
        [cut_stamps(*pair, window) for pair in zip(arrays, truths, strict=True)]
    )
    # The template of dips points upwards, as the named ones do.
    rows = stamps.reshape(len(stamps), -1)
    height = rows[:, rows.shape[1] // 2] - np.ma.median(
        np.ma.masked_invalid(rows), axis=1
    ).filled(0)
    if options.sign != "positive":
        stamps[(height < 0) | (options.sign == "negative")] *= -1
    return common_shape(stamps, np.arange(len(stamps)), ndim)
