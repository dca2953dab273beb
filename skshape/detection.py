"""From a signal, image or volume to a table of what is in it."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skshape._base import VersionedEstimator
from skshape._detection.learning import training
from skshape._detection.learning.acceptance import (
    Acceptance,
    learn_from_positions,
    learn_from_verdicts,
)
from skshape._detection.learning.features import Units, describe, feature_names
from skshape._detection.learning.labels import Labels, as_labels, as_records
from skshape._detection.learning.misplaced import check_on_peaks
from skshape._detection.learning.rules import GIVEN, accepted_by
from skshape._detection.learning.template import learn_template
from skshape._detection.peaks import select
from skshape._detection.query import Found
from skshape._detection.records.frames import make_records
from skshape._detection.records.model import make_model, stacked
from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.scale import with_sigma_settled
from skshape._detection.records.selection import list_candidates, list_detections
from skshape._detection.records.table import public_table, table_of_frames
from skshape._execution.tiles import map_parts
from skshape._validation.data import (
    as_array,
    as_positions,
    check_channel_axis,
    check_frame_positions,
    check_known_lengths,
    check_not_colored,
    copy_into,
    is_table,
    result_dtype,
)
from skshape._validation.parameters import Sigma, Width, check_positive, check_width
from skshape._validation.template import TemplatesLike, as_fitted
from skshape._validation.window import is_oversized

_LONGEST_STAMP = 10
"""In lengths of the data. A longer stamp is nearly all NaN, and surely a mistake."""

_SAMPLE_WARNING = (
    "The true positions look like a sample: many peaks without a label are just like "
    "them, and are not taken for false. To teach it more, label all the peaks in a "
    "region, or reject some false ones."
)

_FORMAT_1_FEATURES = (
    "brightness",
    "dominance",
    "room",
    "significance",
    "width",
    "evidence",
)


def detect(
    data: ArrayLike,
    sigma: Sigma | None = None,
    *,
    noise: ArrayLike | None = None,
    coordinate: ArrayLike | None = None,
    baseline: ArrayLike | None = None,
    template: TemplatesLike = "gaussian",
    width: Width | None = None,
    scales: Sequence[float] | None = None,
    sign: str = "positive",
    background: int = 1,
    false_alarms: float = 0.05,
    min_amplitude: float | str | None = None,
    min_distance: float | None = None,
    frames: bool = False,
    channel_axis: int | None = None,
    regions: ArrayLike | None = None,
    return_model: bool = False,
    n_jobs: int | None = None,
) -> Any:
    """Find every place where the template stands out of the noise.

    The background and the noise are measured from the data. The one may be curved or
    have jumps, and the other may be correlated or vary across the data.
    Overlapping peaks are fitted together, and each is measured with its errors.

    Parameters
    ----------
    data : array-like
        A signal, an image or a volume. NaN, inf and masked samples are left out, as
        are stuck stretches such as a dead column. Memory maps and Dask arrays are read
        tile by tile.
    sigma : float or sequence of float, default=None
        Rough width of a peak in samples, or one per axis; within a factor of two
        will do. None finds it from the data.
    noise : float or array-like, default=None
        Each sample's standard deviation, broadcast to the data; inf or NaN leaves a
        sample out. It is believed as the least noise there is: correlation and extra
        scatter that the data show are still allowed for.
    coordinate : array-like of shape (n_samples,), default=None
        A signal's time, wavelength or mass, in any order and spacing. `sigma`, `width`,
        `min_distance` and the table's lengths are then in its units. For datetime64
        they are timedelta64, and `area` is counted in seconds.
    baseline : float or array-like, default=None
        The level on which the peaks stand, broadcast to the data: 0 if they are
        corrected already. Areas are measured above it. None estimates it.
    template : str, callable, array-like or dict, default="gaussian"
        A name from `skshape.templates`, a function of shape and sigma, or an array
        centred on index ``width // 2``. An array needs no `sigma`. Of a dict of these,
        each detection takes the one with the highest evidence. ``"step"`` has a search
        of its own, which needs no `sigma`, `width`, `scales` or `background`.
    width : int or sequence of int, default=None
        Size of the window in which a peak and its background are fitted. None reaches
        about 4 widths to either side, and at most an array's own shape; it grows with
        a wider peak.
    scales : sequence of float, default=None
        Multiples of `sigma` and `width` to search at. None is ``(1, 2)`` for peaks in
        a signal and for named bumps but the Gaussian, and ``(1,)`` otherwise or with
        ``min_amplitude="auto"``. Without `sigma`, each other width at which the data
        have peaks is added. At most 100.
    sign : {"positive", "negative", "both"}, default="positive"
        Whether to list peaks, dips or both.
    background : {0, 1, 2}, default=1
        Degree of what is left of the background under each peak: an offset, a slope or
        a curve.
    false_alarms : float, default=0.05
        How many detections to expect, on average, in pure noise of the data's size.
    min_amplitude : float or "auto", default=None
        The least absolute amplitude to list, in the data's units. ``"auto"`` keeps
        the bright population, following slow changes in its height.
    min_distance : float, default=None
        Of peaks closer than this many samples, list only the greatest.
    frames : bool, default=False
        Whether the first axis counts frames, each of which is searched on its own,
        with its own `false_alarms`. All share one `sigma`. A `coordinate` may be the
        same for all, or have the data's shape.
    channel_axis : int, default=None
        The axis of markers, leads or bands. An event has one position and width, and an
        amplitude in each channel. Each channel has its own background, noise and unit.
        Their evidence adds up, and with ``sign="both"`` each may have its own sign.
    regions : array-like of int, default=None
        A label for each sample of one channel, such as a mask of cells. Where it is 0,
        nothing is searched. Frames may share it.
    return_model : bool, default=False
        Whether to return the model too.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Returns
    -------
    table : structured ndarray of shape (n_detections,)
        In array order, with the fields

        - ``frame``: with `frames`, its number from 0;
        - ``position_0``, ``position_1``, ...: the centre, between samples;
        - ``amplitude``: the multiple of the template, negative for a dip;
        - ``sigma``: the fitted width; the geometric mean, if there is one per axis;
        - ``snr``: the size of the matched filter's response, in noise levels;
        - ``log_bayes``: ln BF of its window, with all else taken off;
        - ``error_0``, ``error_1``, ..., ``amplitude_error``, ``sigma_error``: standard
          errors of the position, the amplitude and the width;
        - ``area``, ``area_error``: all of the peak that lies above the baseline,
          whatever its true shape; NaN for a step;
        - ``baseline``: the level on which it stands, which is the baseline unless it
          rides on another's flank;
        - ``sigma_0``, ``sigma_1``, ...: in images and volumes, the width on each axis;
        - ``coordinate``: its centre on the `coordinate`, if that is given;
        - ``shape``, ``shape_probability``: with a dict, the name of its template, and
          the probability that it is that one and not another;
        - ``misfit``: the residual under it over the noise, about 1 for a good fit;
        - ``is_saturated``, ``is_at_edge``, ``is_blended``, ``has_gap``: whether its top
          is clipped, the data's end cuts it, it overlaps another, or it lacks samples;
        - ``elongation``, ``angle``: in images, its long axis over its short one, and
          the long one's direction in radians, as for `templates.streak`;
        - ``amplitude_channel_0``, ``amplitude_error_channel_0``, ``area_channel_0``,
          ``area_error_channel_0``, ...: with `channel_axis`, each channel's own.
          ``amplitude`` and ``area`` are then their sums: with ``sign="both"`` those of
          their sizes, with the sign of the strongest;
        - ``region``: with `regions`, the label at its centre.
    model : Bunch
        Only if `return_model` is true. It has three arrays of the data's shape:
        ``baseline``, the sum of the listed ``peaks`` on it, and the standard deviation
        of the ``noise``. The residual is ``data - model.baseline - model.peaks``.

    Examples
    --------
    >>> from skshape import detect
    >>> from skshape.datasets import make_five_peaks
    >>> signal, true_positions, _ = make_five_peaks()
    >>> detect(signal, sigma=12)["position_0"].round(-1)
    array([100., 250., 510., 670., 840.])
    """
    if frames not in (True, False):
        raise ValueError(f"frames must be True or False; got {frames!r}.")
    records = make_records(
        data, noise, coordinate, baseline, regions, channel_axis, frames
    )
    options = Options(
        sigma=sigma,
        template=template,
        width=width,
        scales=scales,
        sign=sign,
        background=background,
        false_alarms=false_alarms,
        min_amplitude=min_amplitude,
        min_distance=min_distance,
        n_jobs=n_jobs,
    )
    options = with_sigma_settled(options, records)
    results = list_detections(options, records, return_model)
    table = table_of_frames(results, records, template, frames)
    if not return_model:
        return table
    models = [make_model(options, *each) for each in zip(records, results, strict=True)]
    return table, stacked(models) if frames else models[0]


def cut_stamps(
    data: ArrayLike,
    positions: ArrayLike,
    width: Width,
    *,
    channel_axis: int | None = None,
) -> NDArray:
    """Cut out the samples around each position.

    Parameters
    ----------
    data : array-like
        A signal, an image or a volume. Axes before those that `positions` has are
        channels, and are kept.
    positions : array-like of shape (k, ndim) or (k,), or a table from `detect`
        The nearest sample to each lands on index ``width // 2``. An array of shape
        (n_frames, k, ndim) has each frame's own; a stamp then has a layer for each.
    width : int or sequence of int
        Size of a stamp, or one per axis.
    channel_axis : int, default=None
        An axis of `data` that `positions` leave out. The stamps have it in the same
        place, counted from the last.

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
    if channel_axis is not None:
        axis = check_channel_axis(channel_axis, data.shape, np.ndim(positions) == 3)
        each = [data[(slice(None),) * axis + (k,)] for k in range(data.shape[axis])]
        layers = [cut_stamps(channel, positions, width) for channel in each]
        return np.stack(layers, axis - data.ndim)
    check_not_colored(data.shape, "data")
    if np.ndim(positions) == 3:
        check_frame_positions(np.shape(positions), data.shape)
        pairs = zip(data, np.asarray(positions), strict=True)
        return np.stack([cut_stamps(frame, at, width) for frame, at in pairs], axis=1)
    centers = _as_centers(positions, data.shape)
    ndim = centers.shape[1]
    window = check_width(width, ndim)
    channels, shape = data.shape[:-ndim], data.shape[-ndim:]
    check_known_lengths(data.shape, "data")
    if is_oversized(window, shape, _LONGEST_STAMP):
        raise ValueError(
            f"width={width} is far larger than the data, of shape {shape}. Give the "
            "size of one stamp, in samples."
        )

    corners = np.floor(centers + 0.5).astype(int) - np.array(window) // 2
    starts, stops = corners.clip(0, shape), (corners + window).clip(0, shape)
    in_data = [_box(start, stop) for start, stop in zip(starts, stops, strict=True)]
    pieces = map_parts(lambda piece, _: piece, data, in_data, None)

    stamps = np.full((len(centers), *channels, *window), np.nan, result_dtype(data))
    for k, piece in enumerate(pieces):
        in_stamp = _box(starts[k] - corners[k], stops[k] - corners[k])
        copy_into(stamps[k][in_stamp], piece)
    return stamps


def _as_centers(positions: ArrayLike, shape: tuple[int, ...]) -> NDArray:
    """Positions as an array of shape (k, ndim), for the last axes of such data."""
    is_flat = np.ndim(positions) == 1 and not is_table(positions)
    centers = as_positions(positions, "positions")
    if is_flat and len(centers) == 0:  # an empty list suits any data
        return centers.reshape(0, len(shape))
    ndim = centers.shape[1]
    # In an image, [3, 4] might be one position, or two in each row.
    is_ambiguous = is_flat and len(shape) > 1
    if ndim > len(shape) or is_ambiguous:
        raise ValueError(
            f"positions have {ndim} coordinate(s) each, but data has shape "
            f"{shape}. Pass an array of shape (k, ndim), even for one position."
        )
    return centers


def _box(start: NDArray, stop: NDArray) -> tuple[Any, ...]:
    """The index from `start` to `stop` on the last axes, in all channels."""
    return (..., *map(slice, start, stop))


class TemplateDetector(VersionedEstimator):
    """`detect` as an estimator, which can learn from true positions what to accept.

    X is a list of records: signals, images or volumes, whose sizes may differ. y is a
    list of their true positions. Fitted with y, it lists candidates well below the
    noise threshold, and a classifier picks among them; the fewer the labels, the more
    it follows the rules of `detect`. Fitted without y, it follows them alone. y need
    not be complete: a few scattered clicks are taken for a sample of the true peaks.

    Parameters
    ----------
    sigma : float or sequence of float, default=None
        Rough width of a peak in samples, or one per axis. None finds it in `fit`, and
        labels correct one that is far off.
    template : str, callable, array-like or dict, default="gaussian"
        As in `detect`, or ``"learned"``: from the data at the true positions or,
        without them, at those of a search for Gaussians.
    width : int or sequence of int, default=None
        Size of the window in which a peak is fitted, and of a learned template.
    scales : sequence of float, default=None
        Multiples of `sigma` and `width` to search at; see `detect`.
    sign : {"positive", "negative", "both"}, default="positive"
        Whether to list peaks, dips or both.
    background : {0, 1, 2}, default=1
        Degree of what is left of the background under each peak: an offset, a slope or
        a curve.
    false_alarms : float, default=0.05
        How many detections the rules may make in pure noise.
    min_amplitude : float or "auto", default=None
        The least absolute amplitude to list, or ``"auto"`` for the bright population.
    min_distance : float, default=None
        Of peaks closer than this many samples, list only the greatest.
    tolerance : float, default=None
        How many samples from a true position a detection may lie. Needed to use y.
    threshold : float, default=0.5
        The least `probability` to list. Lower finds more, and more of it is false. It
        can be changed after `fit`.
    estimator : classifier, default=None
        What learns to accept candidates. None is a logistic regression.
    channel_axis : int, default=None
        That of each record; see `detect`. The classifier sees every channel, so it can
        learn that a true peak shows in all of them, or in one alone.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Attributes
    ----------
    sigma_ : float or sequence of float
        The width in use.
    scales_ : sequence of float or None
        The `scales` in use, with any that were found along with `sigma`.
    template_ : ndarray
        The template on its window; of a dict, the first.
    classifier_ : estimator or None
        The model that accepts candidates; None if the rules do.
    classifier_weight_ : float
        Its share in `probability`, from 0 to 1. The rule has the rest.
    rule_ : {"given", "bright", "lenient"}
        The rule that suits the labels: that of the parameters, that of
        ``min_amplitude="auto"``, or the first with a lower noise threshold.
    is_partly_labelled_ : bool
        Whether y was taken for a sample, so that the other peaks were not false.
    height_unit_ : float
        The typical height of a true peak in training, in the data's units.
    channel_heights_ : ndarray of shape (n_channels,)
        The same in each of several channels, or else empty. With those, `height_unit_`
        counts noise levels.
    least_height_, least_snr_ : float
        A candidate below both is as faint as those that the labels reject, and is not
        listed. They are 0 if the labels reject no faint ones.
    has_coordinate_ : bool
        Whether it was fitted on a `coordinate`, in whose units its lengths then are.
    feature_names_ : list of str
        The candidates' features that it reads. Empty if fitted without y.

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
        template: TemplatesLike = "gaussian",
        width: Width | None = None,
        scales: Sequence[float] | None = None,
        sign: str = "positive",
        background: int = 1,
        false_alarms: float = 0.05,
        min_amplitude: float | str | None = None,
        min_distance: float | None = None,
        tolerance: float | None = None,
        threshold: float = 0.5,
        estimator: BaseEstimator | None = None,
        channel_axis: int | None = None,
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
        self.threshold = threshold
        self.estimator = estimator
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Sequence[ArrayLike],
        y: Sequence[ArrayLike] | None = None,
        *,
        rejected: Sequence[Any] | None = None,
        region: Sequence[Any] | None = None,
        noise: Sequence[Any] | None = None,
        coordinate: Sequence[Any] | None = None,
        regions: Sequence[Any] | None = None,
    ) -> Self:
        """Settle the width and the template, and learn from y what to accept.

        Parameters
        ----------
        X : list of array-like
            Signals, images or volumes.
        y : list of array-like, default=None
            For each, the true positions, of shape (k, ndim) or, in a signal, (k,).
        rejected : list of array-like, default=None
            For each, positions known to be false. No other peak then counts as false.
        region : list, default=None
            For each, the part that was labelled: a boolean mask, slices as in
            ``np.s_[:100, 50:]``, or None for all. Nothing outside counts as false.
        noise, coordinate : list, default=None
            For each, as in `detect`. With a coordinate, y and `tolerance` are in its
            units too.
        regions : list, default=None
            For each, the label image within which it is searched, as in `detect`.

        Returns
        -------
        self : object
            The fitted detector.
        """
        records = self._records(X, noise, coordinate, regions=regions)
        if y is None and rejected is None:
            return self._fit(records, None)
        y = [[] for _ in records] if y is None else y
        return self._fit(
            records, as_labels(records, y, region, self.tolerance, rejected)
        )

    def _fit(self, records: list[CheckedRecord], labels: list[Labels] | None) -> Self:
        self._check_threshold()
        if self.estimator is not None and not hasattr(self.estimator, "fit"):
            raise ValueError(
                "estimator must be a classifier, such as RandomForestClassifier(); "
                f"got {self.estimator!r}."
            )
        if isinstance(self.template, str) and self.template == "learned":
            options = with_sigma_settled(self._options(self.sigma, "gaussian"), records)
            learned = learn_template(options, records, labels)
            options = replace(options, template=learned)
        else:
            options = self._options(self.sigma, self.template)
            options = with_sigma_settled(options, records)

        acceptance, self.feature_names_, self.height_unit_ = Acceptance(), [], 1.0
        self.least_height_ = self.least_snr_ = 0.0
        self.channel_heights_ = np.empty(0)
        if labels is not None:
            options, candidates = training.propose(options, labels)
            check_on_peaks(
                [known.positions for known in labels],
                [rows["position"][rows["is_sure"]] for rows in candidates],
                labels[0].tolerance,
            )
            unit, by_channel = units = training.height_units(labels, candidates)
            has_verdicts = labels[0].rejected is not None
            learn = learn_from_verdicts if has_verdicts else learn_from_positions
            acceptance = learn(
                self.estimator, training.examples(options, labels, candidates, units)
            )
            self.feature_names_ = feature_names(len(by_channel))
            self.height_unit_, self.channel_heights_ = unit, by_channel
            if not acceptance.is_from_sample:
                least = training.least_true(labels, candidates)
                self.least_height_, self.least_snr_ = least
        if acceptance.is_from_sample:
            warnings.warn(_SAMPLE_WARNING, stacklevel=3)
        self.classifier_, self.classifier_weight_ = (
            acceptance.classifier,
            acceptance.weight,
        )
        self.rule_, self.is_partly_labelled_ = (
            acceptance.rule,
            acceptance.is_from_sample,
        )
        self.sigma_, self.scales_ = options.sigma, options.scales
        self.template_ = options.drawn_templates(records[0])[0]
        self.has_coordinate_ = records[0].axis is not None
        return self

    def detect(
        self,
        X: Sequence[ArrayLike] | ArrayLike,
        *,
        noise: Any = None,
        coordinate: Any = None,
        baseline: Any = None,
        regions: Any = None,
        return_model: bool = False,
    ) -> Any:
        """The table of detections in each of X.

        Parameters
        ----------
        X : list of array-like, or array-like
            Signals, images or volumes; or just one.
        noise, coordinate, baseline, regions : list, or array-like, default=None
            For each, or for that one, as in `detect`.
        return_model : bool, default=False
            Whether to give a pair of a table and a model in the place of each table.

        Returns
        -------
        tables : list of structured ndarray, or one
            See `skshape.detect`. If fitted with y, each ends in ``probability``.
        """
        check_is_fitted(self)
        items: Any = X
        items = items.to_numpy() if hasattr(items, "iloc") else items
        ndim = self.template_.ndim + (0 if self.channel_axis is None else 1)
        is_one_record = len(items) > 0 and np.ndim(items[0]) == ndim - 1
        if is_one_record:
            X, noise, coordinate = [items], [noise], [coordinate]
            baseline, regions = [baseline], [regions]
        results: list[Any] = []
        for record, found, chance in self._search(
            X, noise, coordinate, return_model, baseline, regions
        ):
            table = public_table(found.rows, record, self.template, chance)
            if return_model:
                results.append(
                    (table, make_model(self._fitted_options(), record, found))
                )
            else:
                results.append(table)
        return results[0] if is_one_record else results

    def predict(
        self,
        X: Sequence[ArrayLike],
        *,
        noise: Sequence[Any] | None = None,
        coordinate: Sequence[Any] | None = None,
    ) -> list[NDArray]:
        """The positions of the detections in each of X.

        Parameters
        ----------
        X : list of array-like
            Signals, images or volumes.
        noise, coordinate : list, default=None
            For each, as in `detect`.

        Returns
        -------
        positions : list of ndarray
            Each of shape (k, ndim) or, for a signal, (k,); on its coordinate, if any.
        """
        return [
            record.as_given(found.rows["position"].copy())
            for record, found, _ in self._search(X, noise, coordinate)
        ]

    def score(
        self,
        X: Sequence[ArrayLike],
        y: Sequence[ArrayLike],
        *,
        region: Sequence[Any] | None = None,
        noise: Sequence[Any] | None = None,
        coordinate: Sequence[Any] | None = None,
    ) -> float:
        """F1 of the detections within `tolerance`, pooled over X.

        Parameters
        ----------
        X : list of array-like
            Signals, images or volumes.
        y : list of array-like
            For each, the true positions.
        region, noise, coordinate : list, default=None
            As in `fit`.

        Returns
        -------
        f1 : float
            From 0 to 1.
        """
        labels = as_labels(
            self._records(X, noise, coordinate), y, region, self.tolerance
        )
        n_true = sum(len(known.positions) for known in labels)
        n_found = n_matched = 0
        searches = self._search(X, noise, coordinate)
        for known, (_, found, _) in zip(labels, searches, strict=True):
            is_true, is_judged = known.judge(found.rows["position"])
            n_matched += int(is_true.sum())
            n_found += int(is_judged.sum())
        if n_true + n_found == 0:
            return 1.0
        return 2 * n_matched / (n_true + n_found)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    def _migrate(self, version: int) -> None:
        is_fitted = hasattr(self, "classifier_")
        if version < 2:
            self.threshold, self.estimator = 0.5, None
        if version < 2 and is_fitted:  # it did not name its features
            n_features = getattr(self.classifier_, "n_features_in_", 0)
            self.feature_names_ = list(_FORMAT_1_FEATURES[:n_features])
            self.classifier_weight_ = 0.0 if self.classifier_ is None else 1.0
            self.has_coordinate_ = False
        if version < 3 and is_fitted:
            self.rule_, self.is_partly_labelled_, self.height_unit_ = GIVEN, False, 1.0
        if version < 4:
            self.channel_axis = None
        if version < 4 and is_fitted:
            self.channel_heights_ = np.empty(0)
            self.scales_, self.least_height_, self.least_snr_ = None, 0.0, 0.0

    def _check_threshold(self) -> None:
        if check_positive(self.threshold, "threshold", zero=True) > 1:
            raise ValueError(f"threshold is a probability; got {self.threshold}.")

    def _records(
        self,
        X: Any,
        noise: Any,
        coordinate: Any,
        ndim: int | None = None,
        baseline: Any = None,
        regions: Any = None,
    ) -> list[CheckedRecord]:
        axis = self.channel_axis
        return as_records(X, noise, coordinate, ndim, baseline, axis, regions)

    def _options(self, sigma: Sigma | None, template: TemplatesLike) -> Options:
        """The estimator's parameters for `detect`, with this sigma and template."""
        given = self.get_params(deep=False) | {"sigma": sigma, "template": template}
        return Options(**{field.name: given[field.name] for field in fields(Options)})

    def _fitted_options(self) -> Options:
        options = self._options(self.sigma_, as_fitted(self.template, self.template_))
        return (
            options
            if self.scales is not None
            else replace(options, scales=self.scales_)
        )

    def _search(
        self,
        X: Any,
        noise: Any,
        coordinate: Any,
        wants_model: bool = False,
        baseline: Any = None,
        regions: Any = None,
    ) -> list[tuple[CheckedRecord, Found, NDArray | None]]:
        """Each record, its rows and, if fitted with y, their probabilities."""
        check_is_fitted(self)
        ndim = self.template_.ndim
        records = self._records(X, noise, coordinate, ndim, baseline, regions)
        return self._search_records(records, wants_model)

    def _search_records(
        self, records: list[CheckedRecord], wants_model: bool = False
    ) -> list[tuple[CheckedRecord, Found, NDArray | None]]:
        self._check_threshold()
        options = self._fitted_options()
        if not self.feature_names_:
            results = list_detections(options, records, wants_model)
            return [(*each, None) for each in zip(records, results, strict=True)]
        listed: list[tuple[CheckedRecord, Found, NDArray | None]] = []
        for record, found, probability in self._judge(records, wants_model):
            is_listed = probability >= self.threshold
            found = found._replace(rows=select(found.rows, is_listed))
            listed.append((record, found, probability[is_listed]))
        return listed

    def _judge(
        self, records: list[CheckedRecord], wants_model: bool = False
    ) -> list[tuple[CheckedRecord, Found, NDArray]]:
        """Each record, its candidates, and the probability that each is true."""
        n_known, n_given = len(self.channel_heights_) or 1, len(records[0].channels)
        if n_known != n_given:
            raise ValueError(
                f"The detector has learned from {n_known} channel(s), but X has "
                f"{n_given}. Give it the same ones, in the same order."
            )
        options = self._fitted_options()
        wants_contrast = "contrast" in self.feature_names_
        results = list_candidates(options, records, wants_model, wants_contrast)
        return [
            (record, found, self._probability(options, record, found))
            for record, found in zip(records, results, strict=True)
        ]

    def _probability(
        self, options: Options, record: CheckedRecord, found: Found
    ) -> NDArray:
        names = self.feature_names_
        is_accepted = accepted_by(self.rule_, found.rows, options, record)
        features = np.empty((0, 0))
        if self.classifier_ is not None:
            units = Units(self.height_unit_, self.channel_heights_)
            features = describe(options, record, found.rows, names, units)
        acceptance = Acceptance(self.classifier_, self.classifier_weight_, self.rule_)
        rows, probability = found.rows, acceptance.probability(features, is_accepted)
        is_faint = (rows["height"] < self.least_height_) & (
            rows["snr"] < self.least_snr_
        )
        return np.where(is_faint, 0, probability)
