"""From many spectra, chromatograms or images to a matrix of samples by peaks."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skshape._alignment.aligner import Aligner, Located
from skshape._alignment.landmarks import Landmarks, find_landmarks
from skshape._alignment.names import feature_names
from skshape._alignment.peaks import Columns, common_peaks, within_all
from skshape._alignment.reference import learn_reference, moved_to, open_limit
from skshape._alignment.sums import STIFFNESSES
from skshape._alignment.votes import Span
from skshape._alignment.warp import LEAST_QUALITY, align
from skshape._base import VersionedEstimator
from skshape._detection.peaks import joined, peak_table
from skshape._detection.pursuit.given import COMMON_STRETCH
from skshape._detection.records.frames import as_frames
from skshape._detection.records.options import Options
from skshape._detection.records.places import Places, check_order, measure_places
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.scale import with_sigma_settled
from skshape._detection.records.selection import list_detections
from skshape._detection.records.table import public_table
from skshape._validation.data import LEAST_LENGTH, computed, copy_into
from skshape._validation.layout import as_batch
from skshape._validation.parameters import SIGNS, Sigma, check_choice, check_positive
from skshape._validation.template import TemplatesLike

_FEWEST_SEARCHED = 100
"""Samples that `fit` searches, if there are so many."""

_SIGHTINGS = 12
"""It searches enough to see a peak of `min_share` so often."""

_MOST_NAMED = 10
"""Samples that a warning names."""

_VARIED_FOR = {"position": ("position", "coordinate", "error"), "width": ("sigma",)}
"""Position and width are fitted only if a feature's name starts so. Otherwise an absent
peak would slide or widen onto its neighbour."""


class PeakFeatures(TransformerMixin, VersionedEstimator):
    """A column for each peak that the samples have in common.

    `fit` finds the peaks, and keeps those that occur often enough. `transform` aligns
    each sample to them, by a shift and in a signal a smooth stretch, and then
    measures every one of them, whether or not it can be seen. So an absent peak is
    noise about zero, and a sample's row depends on no other sample.

    Parameters
    ----------
    sigma : float or sequence of float, default=None
        Rough width of a peak, or one per axis. None finds it in `fit`.
    positions : array-like of shape (k, ndim) or (k,), or a table from `detect`, \
            default=None
        The peaks to measure, in place of those that `fit` would find.
    coordinate : array-like of shape (n_points,), default=None
        The signals' time, wavelength or mass. Positions, lengths and areas are then in
        its units; see `detect`.
    baseline : float or array-like of one sample's shape, default=None
        The level on which the peaks stand, such as 0 for corrected spectra. None
        estimates it in each sample.
    template : str, callable, array-like or dict, default="gaussian"
        As in `detect`.
    sign : {"positive", "negative", "both"}, default="positive"
        Whether to look for peaks, dips or both.
    max_shift : float, default=None
        The most by which a sample's peaks may lie from their typical places. None
        allows 10 sigma or 10% of the length, whichever is more. 0 aligns nothing.
    min_share : float, default=0.1
        The share of the samples in which a peak must be found.
    features : str or sequence of str, default=("area",)
        Numeric columns of the table of `detect`. A peak's position and width are
        fitted in each sample only if they are among them.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Attributes
    ----------
    positions_ : ndarray of shape (n_peaks,), or (n_peaks, ndim) for images
        Where the peaks typically lie.
    sigmas_ : ndarray of the same shape
        Their widths.
    ranges_ : ndarray of shape (n_peaks,)
        How far each may move on its own, in sigmas; 0 unless it did so in `fit`.
    stiffness_ : float
        That of a signal's baseline, in sigmas: the greatest that followed the data.
    sigma_ : float or sequence of float
        The width in use for the search.
    max_shift_ : float
        `max_shift`, or the drift that `fit` came to expect. A sample is then moved
        farther only if several of its peaks agree.
    landmarks_ : ndarray of shape (n_landmarks, ndim)
        The tops to which samples are aligned, in sigmas from the start of each axis.
    landmark_weights_ : ndarray of shape (n_landmarks,)
        How much each counts; negative for a dip.
    record_shape_ : tuple of int
        That of one sample.
    n_features_in_ : int
        The number of values in one sample.
    feature_names_in_ : ndarray of str objects
        The columns of X, if it had names.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape import PeakFeatures
    >>> from skshape.datasets import make_runs
    >>> X, areas, _ = make_runs(20, n_peaks=4, random_state=0)
    >>> found = PeakFeatures(4).fit_transform(X)
    >>> found.shape, np.allclose(found, areas, rtol=0.05, atol=20)
    ((20, 4), True)
    """

    def __init__(
        self,
        sigma: Sigma | None = None,
        *,
        positions: ArrayLike | None = None,
        coordinate: ArrayLike | None = None,
        baseline: ArrayLike | None = None,
        template: TemplatesLike = "gaussian",
        sign: str = "positive",
        max_shift: float | None = None,
        min_share: float = 0.1,
        features: str | Sequence[str] = ("area",),
        n_jobs: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.positions = positions
        self.coordinate = coordinate
        self.baseline = baseline
        self.template = template
        self.sign = sign
        self.max_shift = max_shift
        self.min_share = min_share
        self.features = features
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the peaks, and how far they drift.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_points), or (n_samples, ...)
            Signals, images or volumes. NaN, inf and masked values are missing. Of
            many, only as many are searched as `min_share` needs: 120 by default.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        validate_data(self, X, skip_check_array=True, ensure_2d=False)
        batch = as_batch(X, least=1)
        if 0 in batch.shape:
            raise ValueError(
                f"X has 0 feature(s) (shape={batch.shape}) while a minimum of 1 is "
                "required."
            )
        if check_positive(self.min_share, "min_share", zero=True) > 1:
            raise ValueError(f"min_share must be from 0 to 1; got {self.min_share}.")
        if min(batch.shape[1:]) < LEAST_LENGTH:  # no peak fits in them
            self.positions_, self.sigmas_, self.ranges_ = np.empty((3, 0))
        else:
            self._learn(self._records(batch[self._rows_to_search(len(batch))]))
        self.record_shape_ = batch.shape[1:]
        self.n_features_in_ = int(np.prod(self.record_shape_))
        if not len(self.positions_):
            warnings.warn(
                f"No peak was found in min_share={self.min_share} of the samples, so "
                "there are no features. Check sigma and sign, or give positions. X "
                f"was read as {len(batch)} samples of shape {batch.shape[1:]}.",
                stacklevel=2,
            )
        return self

    def transform(self, X: ArrayLike) -> NDArray:
        """Align each sample, and measure every peak in it.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Samples of the shape seen in `fit`.

        Returns
        -------
        features : ndarray of shape (n_samples, n_peaks * len(features))
            The first feature of all the peaks, then the next. NaN only where a sample
            has no data at a peak.
        """
        check_is_fitted(self)
        batch = self._check_like_training(X)
        features = self._feature_list()
        if not len(batch) or not len(self.positions_):
            return np.empty((len(batch), len(self.positions_) * len(features)))
        records = self._records(batch)
        aligner, columns = self._aligner(records[0]), {}
        if "area" in features and aligner.can_sum:
            located, columns["area"] = aligner.locate_and_sum(records, self.stiffness_)
        else:
            located = aligner.locate(records)
        _warn_of_unaligned(located)
        if fitted := [name for name in features if name not in columns]:
            columns |= self._fitted(records, aligner, located, fitted)
        return np.hstack([columns[name] for name in features], dtype=float)

    def align(self, X: ArrayLike) -> Bunch:
        """Move each sample so that its peaks lie at `positions_`.

        A sample with too little to go by is left as it is, and a warning names it.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Samples of the shape seen in `fit`.

        Returns
        -------
        result : Bunch
            With these fields.

            aligned : ndarray of X's shape
                The samples, for PLS or a plot. Where one was moved away from an end,
                it keeps its last value.
            shift : ndarray of shape (n_samples, n_peaks), or (..., ndim) for images
                How far each sample has each peak from `positions_`, in those units.
            quality : ndarray of shape (n_samples,)
                From 0 to 1: the share of a sample's tall peaks that lie on known ones.
        """
        check_is_fitted(self)
        batch = self._check_like_training(X)
        shape = (len(batch), *self.positions_.shape)
        if not len(batch) or not hasattr(self, "landmarks_"):
            zeros = np.zeros(shape), np.zeros(len(batch))
            return Bunch(
                aligned=np.array(batch, float), shift=zeros[0], quality=zeros[1]
            )
        records = self._records(batch)
        first, sigmas = records[0], self._sigmas(records[0])
        aligner, axis = self._aligner(first), first.axis
        located = aligner.locate(records)
        _warn_of_unaligned(located)

        points = axis.values[:, None] if axis else np.argwhere(np.ones(batch.shape[1:]))
        sources = sigmas * aligner.sources(located, np.nan_to_num(points) / sigmas)
        aligned = np.empty(batch.shape)
        for out, record, at in zip(aligned, records, sources, strict=True):
            data = copy_into(np.empty(out.shape), computed(record.data))
            at = axis.to_index(at) if axis else at
            out.flat = ndimage.map_coordinates(data, at.T, order=1, mode="nearest")
        shift = (sigmas * located.shifts).reshape(shape)
        shift = axis.to_length(shift) if axis else shift
        return Bunch(aligned=aligned, shift=shift, quality=located.warps.quality)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray:
        """Names of the columns that `transform` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in `fit`.

        Returns
        -------
        names : ndarray of str objects
            A feature and a position, as in ``area_26.65``; in images ``area_12_30``.
        """
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        if not len(self.positions_):
            return np.empty(0, object)
        return feature_names(self._feature_list(), self.positions_, np.min(self.sigma_))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "record_shape_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    def _migrate(self, version: int) -> None:
        if version < 4:
            self.baseline = None
            if hasattr(self, "positions_"):
                self.ranges_ = np.zeros(len(self.positions_))
                self.stiffness_ = STIFFNESSES[-2]  # about that of their own baseline

    def _learn(self, records: list[CheckedRecord]) -> None:
        first, axis = records[0], records[0].axis
        self._check_features(first)
        given = None if self.positions is None else self._given_places(first)
        options = self._options(self.sigma)
        if given and self.sigma is None and given.has_widths.all():
            options = options.with_sigma(np.median(given.widths, axis=0), first)
        options = with_sigma_settled(options, records)
        options.shapes(first)  # raises if the template does not suit
        self.sigma_, sigmas = options.sigma, options.sigmas(first)

        marks = find_landmarks(options.query(first), records)
        limit = None
        if self.max_shift is not None:
            limit = self._span(first, self.max_shift).limit
        reference, span = learn_reference(marks, first.extent / sigmas, limit)
        if given:
            reference = moved_to(
                given.positions / sigmas, reference, span, SIGNS[self.sign]
            )
        warps = align(marks, reference, span)

        if given:
            has_own = given.has_widths[:, None] & (self.sigma is None)
            widths = np.where(has_own, given.widths / sigmas, 1.0)
            columns = Columns(given.positions / sigmas, widths, np.zeros(len(widths)))
        else:
            if self.min_share * len(records) <= 1:  # one false row would be a column
                options = replace(
                    options, false_alarms=options.false_alarms / len(records)
                )
            found = [each.rows for each in list_detections(options, records)]
            columns = common_peaks(found, warps, sigmas, self.min_share)
            columns = within_all(columns, warps, first, sigmas)

        self.landmarks_, self.landmark_weights_ = reference
        self.max_shift_ = self.max_shift
        if self.max_shift is None:
            length = float(span.usual * sigmas.max())
            self.max_shift_ = axis.to_length(length) if axis else length
        positions = given.positions if given else sigmas * columns.points
        widths = sigmas * columns.widths
        if first.data.ndim == 1:
            positions, widths = positions[:, 0], widths[:, 0]
        self.positions_ = axis.to_coordinate(positions) if axis else positions
        self.sigmas_ = axis.to_length(widths) if axis else widths
        self.ranges_, self.stiffness_ = columns.ranges, STIFFNESSES[0]
        aligner = self._aligner(first)
        if aligner.can_sum and self.baseline is None and len(positions):
            self.stiffness_ = aligner.learn_stiffness(records)

    def _rows_to_search(self, n_samples: int) -> Any:
        """All, or a fixed draw: even steps could fall in with the order of classes."""
        if self.min_share * n_samples <= _SIGHTINGS or n_samples <= _FEWEST_SEARCHED:
            return slice(None)
        count = max(int(_SIGHTINGS / self.min_share), _FEWEST_SEARCHED)
        return np.sort(np.random.RandomState(0).permutation(n_samples)[:count])

    def _records(self, batch: NDArray) -> list[CheckedRecord]:
        if self.coordinate is not None and np.ndim(self.coordinate) > 1:
            raise ValueError(
                f"coordinate has shape {np.shape(self.coordinate)}, but all samples "
                "must share one. Interpolate them onto it."
            )
        return as_frames(
            batch, None, self.coordinate, "each sample of X", self.baseline
        )

    def _check_like_training(self, X: ArrayLike) -> NDArray:
        validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        batch = as_batch(X, least=0)
        if batch.shape[1:] != self.record_shape_:
            raise ValueError(
                f"X has {np.prod(batch.shape[1:])} features, but PeakFeatures is "
                f"expecting {self.n_features_in_} features as input, in samples of "
                f"shape {self.record_shape_}. Cut them to that, or pad them with NaN."
            )
        return batch

    def _feature_list(self) -> list[str]:
        is_one = isinstance(self.features, str)
        return np.atleast_1d(self.features).tolist() if is_one else list(self.features)

    def _check_features(self, record: CheckedRecord) -> None:
        table = public_table(peak_table(0, record.data.ndim), record, self.template)
        numeric = [n for n in table.dtype.names or () if table[n].dtype.kind in "fb"]
        features = self._feature_list()
        for name in features:
            check_choice(name, numeric, "Each of features")
        if not 0 < len(set(features)) == len(features):
            raise ValueError(f"features must not be empty or repeat; got {features}.")

    def _given_places(self, record: CheckedRecord) -> Places:
        check_order(self.positions)
        places = Places.make(self.positions, record)
        if len(np.unique(places.positions, axis=0)) < max(len(places.positions), 1):
            raise ValueError("positions must not be empty or repeat.")
        if not record.holds(places.positions).all():
            raise ValueError(
                "Some positions lie outside the samples. They count points from 0 or, "
                "if there is a coordinate, are in its units."
            )
        return places

    def _options(self, sigma: Any) -> Options:
        options = Options.for_measuring(sigma, self.template, None, 1, self.n_jobs)
        return replace(options, sign=self.sign)

    def _sigmas(self, record: CheckedRecord) -> NDArray:
        return self._options(self.sigma_).sigmas(record)

    def _aligner(self, record: CheckedRecord) -> Aligner:
        """What was learned, with its lengths in sigmas."""
        positions, widths, sigmas = self.positions_, self.sigmas_, self._sigmas(record)
        if record.axis:
            positions = record.axis.from_coordinate(positions)
            widths = record.axis.from_lengths(widths)
        shape = len(positions), record.data.ndim
        points, widths = (
            positions.reshape(shape) / sigmas,
            widths.reshape(shape) / sigmas,
        )
        return Aligner(
            self._options(self.sigma_).query(record),
            Landmarks(self.landmarks_, self.landmark_weights_),
            self._span(record, self.max_shift_),
            Columns(points, widths, self.ranges_),
            self.n_jobs,
        )

    def _fitted(
        self,
        records: list[CheckedRecord],
        aligner: Aligner,
        located: Located,
        features: list[str],
    ) -> dict[str, NDArray]:
        """These columns of `measure`, with a row for each record."""
        first, sigmas = records[0], self._sigmas(records[0])
        vary = frozenset({COMMON_STRETCH}).union(
            what
            for what, starts in _VARIED_FOR.items()
            if any(name.startswith(starts) for name in features)
        )
        positions = sigmas * (aligner.columns.points + located.shifts)
        positions = positions.clip(0, first.extent - first.step)
        places = [Places(own, sigmas * aligner.columns.widths) for own in positions]
        found = measure_places(self._options(self.sigma_), records, places, vary, False)
        table = public_table(
            joined(*(each.rows for each in found)), first, self.template
        )
        return {name: table[name].reshape(len(records), -1) for name in features}

    def _span(self, record: CheckedRecord, max_shift: Any) -> Span:
        length = record.from_length(max_shift, "max_shift")
        limit = np.minimum(
            check_positive(length, "max_shift", zero=True), record.extent
        )
        sigmas = self._sigmas(record)
        extent, limit = record.extent / sigmas, limit / sigmas
        if self.max_shift is None:
            return Span(extent, open_limit(extent, limit.min()), limit.min())
        return Span(extent, limit, limit.max())


def _warn_of_unaligned(located: Located) -> None:
    rows = np.flatnonzero(located.warps.quality < LEAST_QUALITY)
    if len(rows) and located.warps.span.limit.any():
        named = ", ".join(map(str, rows[:_MOST_NAMED]))
        more = f" and {len(rows) - _MOST_NAMED} more" if len(rows) > _MOST_NAMED else ""
        warnings.warn(
            f"Samples {named}{more} (counted from 0) were left unshifted: too few of "
            "their peaks match the known ones. They may be blanks or failed runs, or "
            "need a larger max_shift.",
            stacklevel=3,
        )
