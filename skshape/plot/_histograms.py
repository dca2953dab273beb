"""Histograms by class: of one score, and of predicted probabilities."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_consistent_length, column_or_1d

from skshape._extras import require
from skshape._introspection import unwrap
from skshape._validation.parameters import check_choice
from skshape.plot import _common
from skshape.plot._common import NEGATIVE, POSITIVE

_N_BINS = 40
_TAIL = 0.005  # the share of scores, at either end, that goes into the last bin


class ScoreDisplay:
    """A score's histogram by class, with the probability curve fitted to it.

    Parameters
    ----------
    scores : ndarray of shape (n_samples,)
        One number for each sample. The most extreme go into the outer bins.
    is_positive : ndarray of bool, of shape (n_samples,)
        Which samples are of the positive class.
    curve : ndarray of shape (2, n_points)
        Scores across the histogram's range, and the probability at each.
    name : str, default="score"
        Label of the horizontal axis.
    class_names : pair of str, default=("negative", "positive")
        For the legend.

    Attributes
    ----------
    ax_, curve_ax_ : matplotlib.axes.Axes
        The histogram's axes, and their twin that holds the curve.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skshape import KLDivergenceTransformer
    >>> from skshape.datasets import make_stamps
    >>> from skshape.plot import ScoreDisplay
    >>> X, y = make_stamps(500, random_state=0)
    >>> display = ScoreDisplay.from_estimator(KLDivergenceTransformer().fit(X), X, y)
    >>> display.name
    'kl_divergence'
    """

    def __init__(
        self,
        scores: NDArray,
        is_positive: NDArray,
        curve: NDArray,
        *,
        name: str = "score",
        class_names: Sequence[str] = ("negative", "positive"),
    ) -> None:
        self.scores = scores
        self.is_positive = is_positive
        self.curve = curve
        self.name = name
        self.class_names = class_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        *,
        feature: int | str = 0,
        pos_label: object = None,
        ax: Any = None,
    ) -> Self:
        """Draw one output of a transformer, or of a classifying Pipeline's first step.

        If the Pipeline classifies by that output alone, the curve is its own.

        Parameters
        ----------
        estimator : estimator
            A fitted transformer, a Pipeline that starts with one, or a search over it.
        X : array-like of shape (n_samples, ...)
            The samples.
        y : array-like of shape (n_samples,)
            Their labels.
        feature : int or str, default=0
            Index or name of the output.
        pos_label : object, default=None
            The positive class, unless the labels or the classifier tell it.
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : ScoreDisplay
            The numbers and the axes.
        """
        transformer, classifier = unwrap(estimator), None
        if isinstance(transformer, Pipeline) and hasattr(transformer, "predict_proba"):
            pos_label = _common.positive_class(transformer, pos_label)
            transformer, classifier = transformer[0], transformer[1:]
        names = transformer.get_feature_names_out().tolist()
        choices = names if isinstance(feature, str) else range(len(names))
        check_choice(feature, choices, "feature")
        index = names.index(feature) if isinstance(feature, str) else feature
        scores = np.asarray(transformer.transform(X))[:, index]

        display = cls._compute(y, scores, names[index], pos_label)
        if classifier is not None and len(names) == 1:
            grid: Any = display.curve[0][:, None]
            if hasattr(classifier, "feature_names_in_"):
                grid = require("pandas").DataFrame(grid, columns=names)
            display.curve[1] = _common.probability_of(classifier, grid, pos_label)
        return display.plot(ax)

    @classmethod
    def from_scores(
        cls,
        y: ArrayLike,
        scores: ArrayLike,
        *,
        name: str = "score",
        pos_label: object = None,
        ax: Any = None,
    ) -> Self:
        """Draw any score, with the curve of a logistic regression on it.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            The labels.
        scores : array-like of shape (n_samples,)
            One number for each sample; those that are not finite are left out.
        name : str, default="score"
            Label of the horizontal axis.
        pos_label : object, default=None
            The positive class. Not needed for 0 and 1, -1 and 1, or booleans.
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : ScoreDisplay
            The numbers and the axes.
        """
        return cls._compute(y, scores, name, pos_label).plot(ax)

    @classmethod
    def _compute(
        cls, y: ArrayLike, scores: ArrayLike, name: str, pos_label: object
    ) -> Self:
        check_consistent_length(y, scores)
        values = column_or_1d(np.asarray(scores, float)[np.isfinite(scores)])
        is_positive, class_names = _common.as_labels(y, pos_label)
        is_positive = is_positive[np.isfinite(scores).ravel()]
        ends = np.histogram_bin_edges(np.quantile(values, [_TAIL, 1 - _TAIL]), 1)
        grid = np.linspace(ends[0], ends[1], 200)
        model = make_pipeline(StandardScaler(), LogisticRegression())
        model.fit(values.clip(*ends)[:, None], is_positive)
        curve = np.array([grid, model.predict_proba(grid[:, None])[:, 1]])
        return cls(values, is_positive, curve, name=name, class_names=class_names)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure; returns the display."""
        self.ax_ = ax = _common.get_axes(ax, (6, 3.8))
        self.figure_ = ax.get_figure()
        ends = self.curve[0, [0, -1]]
        _histograms(ax, self.scores, self.is_positive, ends, self.class_names)
        ax.set_xlabel(self.name, parse_math=False)

        self.curve_ax_ = ax.twinx()
        self.curve_ax_.plot(*self.curve, color="black")
        self.curve_ax_.set_ylim(0, 1.02)
        label = f"probability of class {self.class_names[1]}"
        self.curve_ax_.set_ylabel(label, parse_math=False)
        return self


class ProbabilityDisplay:
    """The histogram of a classifier's probabilities, by true class.

    Parameters
    ----------
    probabilities : ndarray of shape (n_samples,)
        Those of the positive class.
    is_positive : ndarray of bool, of shape (n_samples,)
        Which samples are of that class.
    threshold : float, default=None
        Where to draw a line.
    class_names : pair of str, default=("negative", "positive")
        For the legend.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes. Counts are on a log scale, so that the few mistakes show.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skshape.plot import ProbabilityDisplay
    >>> display = ProbabilityDisplay.from_predictions([0, 1, 1], [0.1, 0.4, 0.9])
    >>> display.is_positive
    array([False,  True,  True])
    """

    def __init__(
        self,
        probabilities: NDArray,
        is_positive: NDArray,
        *,
        threshold: float | None = None,
        class_names: Sequence[str] = ("negative", "positive"),
    ) -> None:
        self.probabilities = probabilities
        self.is_positive = is_positive
        self.threshold = threshold
        self.class_names = class_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        *,
        threshold: float | None = None,
        pos_label: object = None,
        ax: Any = None,
    ) -> Self:
        """Draw the probabilities that a fitted classifier gives.

        Parameters
        ----------
        estimator : classifier
            Fitted, with `predict_proba`.
        X : array-like of shape (n_samples, ...)
            The samples.
        y : array-like of shape (n_samples,)
            Their labels.
        threshold : float, default=None
            Where to draw a line.
        pos_label : object, default=None
            The positive class; by default the classifier's last.
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : ProbabilityDisplay
            The numbers and the axes.
        """
        pos_label = _common.positive_class(estimator, pos_label)
        probabilities = _common.probability_of(estimator, X, pos_label)
        return cls.from_predictions(
            y, probabilities, threshold=threshold, pos_label=pos_label, ax=ax
        )

    @classmethod
    def from_predictions(
        cls,
        y: ArrayLike,
        probabilities: ArrayLike,
        *,
        threshold: float | None = None,
        pos_label: object = None,
        ax: Any = None,
    ) -> Self:
        """Draw given probabilities, such as cross-validated ones.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            The labels.
        probabilities : array-like of shape (n_samples,)
            Those of the positive class.
        threshold : float, default=None
            Where to draw a line.
        pos_label : object, default=None
            The positive class. Not needed for 0 and 1, -1 and 1, or booleans.
        ax : matplotlib.axes.Axes, default=None
            Where to draw; by default in a new figure.

        Returns
        -------
        display : ProbabilityDisplay
            The numbers and the axes.
        """
        check_consistent_length(y, probabilities)
        is_positive, names = _common.as_labels(y, pos_label)
        values = column_or_1d(probabilities)
        return cls(values, is_positive, threshold=threshold, class_names=names).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure; returns the display."""
        self.ax_ = ax = _common.get_axes(ax, (6, 3.8))
        self.figure_ = ax.get_figure()
        if self.threshold is not None:
            label = f"threshold {self.threshold:.3g}"
            ax.axvline(self.threshold, color="black", linestyle="--", label=label)
        ends = np.array([0.0, 1.0])
        _histograms(ax, self.probabilities, self.is_positive, ends, self.class_names)
        ax.set_yscale("log")
        ax.set_ylim(bottom=0.7)
        ax.set_xlabel(f"probability of class {self.class_names[1]}", parse_math=False)
        return self


def _histograms(
    ax: Any, values: NDArray, is_positive: NDArray, ends: NDArray, names: Sequence[str]
) -> None:
    edges = np.linspace(ends[0], ends[1], _N_BINS + 1)
    for side, name, color in zip((0, 1), names, (NEGATIVE, POSITIVE), strict=True):
        counts, _ = np.histogram(values[is_positive == side].clip(*ends), edges)
        if counts.any():
            label = f"class {name}".replace("$", r"\$")
            ax.stairs(counts, edges, fill=True, alpha=0.55, color=color, label=label)
    ax.set(xlim=ends, ylabel="samples")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
