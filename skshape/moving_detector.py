"""A search for moving sources that learns what its artefacts look like."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skshape._base import VersionedEstimator
from skshape._detection.peaks import as_table
from skshape._moving import examples
from skshape._moving.differencing import Differences, difference
from skshape._moving.fitting import Fits
from skshape._moving.frames import Frames
from skshape._moving.search import Search
from skshape._validation.parameters import Sigma, check_positive
from skshape._validation.template import TemplateLike
from skshape.moving import list_tracks, track_model
from skshape.vetting import make_stamp_classifier

_CANDIDATES = 100.0
"""The false alarms at which tracks are listed for the classifier to judge."""

_FOLDS, _FEWEST_EXAMPLES = 4, 12
"""Of the cross-validation, and the examples of each kind that it needs."""

_STAMP_RANGE = (1e-4, 0.5)
"""Of a stamp's probability. It can only count against a track: the best of many noise
tracks looks like a source too."""

_BRIGHT_SNR = 12.0
"""Beyond it, a higher snr says no more: artefacts may be as bright."""


class MovingDetector(VersionedEstimator):
    """`detect_moving`, with a classifier that vets each track's median coadd.

    `fit` needs no labels. Its true examples are sources that it injects into the
    frames. Its false ones come from searches with the times shuffled, in which no real
    source lines up. Fit it on frames like those that it will search, or on the same.

    Parameters
    ----------
    sigma : float or sequence of float, default=None
        Width of a source in pixels. None finds it in `fit`.
    max_speed : float, default=None
        As in `detect_moving`.
    velocities : array-like of shape (k, ndim), default=None
        As in `detect_moving`.
    template : str, callable or array-like, default="gaussian"
        As in `detect_moving`.
    sign : {"positive", "negative", "both"}, default="positive"
        As in `detect_moving`.
    align : bool, default=True
        As in `detect_moving`.
    subtract : bool, default=True
        As in `detect_moving`.
    false_alarms : float, default=0.5
        The false tracks to allow in a search like those of `fit`, artefacts included.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.
    random_state : int or RandomState, default=None
        Seed of the injections, the shuffles and the classifier.

    Attributes
    ----------
    sigma_ : float or sequence of float
        The width in use.
    classifier_ : sklearn.pipeline.Pipeline
        The stamp classifier.
    combiner_ : sklearn.linear_model.LogisticRegression
        It makes one probability of that classifier's and of the snr.
    threshold_ : float
        The least probability that is listed.
    completeness_ : structured ndarray
        For each class of brightness of the injected sources: their ``amplitude`` in one
        frame, the ``snr`` of a perfect stack, their ``count``, and the ``share`` that
        was listed, by cross-validation.

    Examples
    --------
    >>> from skshape import MovingDetector
    >>> from skshape.datasets import make_moving
    >>> frames, times, tracks = make_moving(random_state=0)
    >>> detector = MovingDetector(1.5, max_speed=4, random_state=0)
    >>> table = detector.fit(frames, times=times).detect(frames, times=times)
    >>> int((table["snr"] > 8).sum()) == len(tracks)
    True
    """

    def __init__(
        self,
        sigma: Sigma | None = None,
        *,
        max_speed: float | None = None,
        velocities: ArrayLike | None = None,
        template: TemplateLike = "gaussian",
        sign: str = "positive",
        align: bool = True,
        subtract: bool = True,
        false_alarms: float = 0.5,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.sigma = sigma
        self.max_speed = max_speed
        self.velocities = velocities
        self.template = template
        self.sign = sign
        self.align = align
        self.subtract = subtract
        self.false_alarms = false_alarms
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        frames: ArrayLike,
        y: object = None,
        *,
        times: ArrayLike | None = None,
        noise: ArrayLike | None = None,
    ) -> Self:
        """Learn from injected sources, and from searches that can hold no real one.

        Parameters
        ----------
        frames : array-like of shape (n_frames, height, width) or (n_frames, length)
            As in `detect_moving`.
        y : None
            Ignored.
        times : array-like of shape (n_frames,), default=None
            As in `detect_moving`.
        noise : float or array-like, default=None
            As in `detect_moving`.

        Returns
        -------
        self : object
            The fitted detector.
        """
        check_positive(self.false_alarms, "false_alarms")
        rng = check_random_state(self.random_state)
        search, found = self._prepare(frames, self.sigma, times, noise)

        def candidates(own: Search, differences: Differences) -> examples.Candidates:
            table, fits = list_tracks(own, differences, _CANDIDATES, self.template)
            return examples.Candidates(fits.tracks, _upright(fits), table["snr"])

        examples.take_off_sure_tracks(search, found)
        false, n_searches = examples.false_tracks(search, found, candidates, rng)
        true, injected = examples.true_tracks(search, found, candidates, rng)
        if min(len(false.snr), len(true.snr)) < _FEWEST_EXAMPLES:
            raise ValueError(
                f"The frames gave {len(true.snr)} true examples and {len(false.snr)} "
                f"false ones, and {_FEWEST_EXAMPLES} of each are needed. Fit on larger "
                "frames, or use detect_moving."
            )
        stamps, snr = np.r_[false.stamps, true.stamps], np.r_[false.snr, true.snr]
        is_true = np.arange(len(snr)) >= len(false.snr)
        classifier = make_stamp_classifier(
            search.sigma, sample_shape=stamps.shape[1:], random_state=rng.randint(2**31)
        )
        held_out = cross_val_predict(
            classifier, stamps, is_true, cv=_FOLDS, method="predict_proba"
        )
        features = _features(held_out, snr)
        self.classifier_ = classifier.fit(stamps, is_true)
        self.combiner_ = LogisticRegression().fit(features, is_true)
        scores = self.combiner_.predict_proba(features)[:, 1]

        allowed = min(self.false_alarms * n_searches / len(false.snr), 1)
        self.threshold_ = float(np.quantile(scores[~is_true], 1 - allowed))
        self.completeness_ = injected.completeness(scores[is_true] > self.threshold_)
        self.sigma_ = search.sigma
        return self

    def detect(
        self,
        frames: ArrayLike,
        *,
        times: ArrayLike | None = None,
        noise: ArrayLike | None = None,
        return_model: bool = False,
    ) -> Any:
        """List the tracks that the classifier accepts.

        Parameters
        ----------
        frames : array-like of shape (n_frames, height, width) or (n_frames, length)
            As in `detect_moving`.
        times : array-like of shape (n_frames,), default=None
            In the unit that `max_speed` is meant for.
        noise : float or array-like, default=None
            As in `detect_moving`.
        return_model : bool, default=False
            Whether to return the model too.

        Returns
        -------
        table : structured ndarray
            That of `detect_moving`, with a ``probability``.
        model : Bunch
            Only if `return_model` is true; see `detect_moving`.
        """
        check_is_fitted(self)
        search, found = self._prepare(frames, self.sigma_, times, noise)
        table, fits = list_tracks(search, found, _CANDIDATES, self.template)
        scores = np.empty(0)
        if len(table):
            by_stamp = self.classifier_.predict_proba(_upright(fits))
            scores = self.combiner_.predict_proba(_features(by_stamp, table["snr"]))[
                :, 1
            ]
        columns = {name: table[name] for name in table.dtype.names or ()}
        is_kept = scores > self.threshold_
        table = as_table(**columns, probability=scores)[is_kept]
        if not return_model:
            return table
        return table, track_model(search, fits.take(is_kept), found, times)

    def _prepare(
        self, frames: ArrayLike, sigma: Any, times: Any, noise: Any
    ) -> tuple[Search, Differences]:
        checked = Frames.make(frames, noise)
        names = "max_speed", "velocities", "template", "sign", "subtract", "n_jobs"
        options = {name: getattr(self, name) for name in names}
        search = Search.make(checked, sigma, times=times, **options)
        return search, difference(
            checked,
            search.plan.sigma,
            align=self.align,
            subtract=self.subtract,
            n_jobs=self.n_jobs,
        )


def _upright(fits: Fits) -> NDArray:
    """The median coadds, with dark sources made bright."""
    stamps = fits.medians * np.sign(fits.amplitude)[:, None, None]
    return stamps[:, 0] if stamps.shape[1] == 1 else stamps


def _features(by_stamp: NDArray, snr: NDArray) -> NDArray:
    odds = logit(by_stamp[:, 1].clip(*_STAMP_RANGE))
    return np.column_stack([odds, np.minimum(snr, _BRIGHT_SNR)])
