"""Why a signal was given a class: the templates that weigh most, where they match."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Bunch

from skshape._introspection import unwrap
from skshape._signals.batch import Batch
from skshape._signals.matching import AMPLITUDE, PLACE, SUMMARIES
from skshape._validation.data import as_array
from skshape._validation.parameters import check_choice
from skshape.plot import _common
from skshape.signals import TemplateBank


class TemplateDisplay:
    """A signal, with the templates that speak most for a class at their best matches.

    Each channel has a panel, and so have its differences if a template lies on them.

    Parameters
    ----------
    signal : ndarray of shape (n_channels, n_points)
        The signal.
    matches : list of Bunch
        Each has the template's ``number``, its ``weight`` in the class's score, its
        ``channel``, whether it ``is_differenced``, the ``points`` that it covers, and
        its ``fit`` there.
    label : object
        The class.

    Attributes
    ----------
    axes_ : ndarray of matplotlib.axes.Axes
        Those of the panels.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape import make_signal_classifier
    >>> from skshape.plot import TemplateDisplay
    >>> X, y = np.random.default_rng(0).normal(size=(20, 60)), np.arange(20) % 2
    >>> model = make_signal_classifier(random_state=0).fit(X, y)
    >>> len(TemplateDisplay.from_estimator(model, X[0], n_templates=3).matches)
    3
    """

    def __init__(self, signal: NDArray, matches: list[Bunch], label: object) -> None:
        self.signal = signal
        self.matches = matches
        self.label = label

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        signal: ArrayLike,
        *,
        label: object = None,
        n_templates: int = 5,
        ax: Any = None,
    ) -> Self:
        """Find the templates that add most to a class's score in this signal.

        Parameters
        ----------
        estimator : estimator
            A fitted Pipeline from `skshape.make_signal_classifier`; or any of a
            `TemplateBank`, a scaler and a linear classifier.
        signal : array-like
            One sample, laid out as in the estimator's X.
        label : object, default=None
            The class. None takes the one that is predicted.
        n_templates : int, default=5
            How many to draw.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : TemplateDisplay
            The numbers and the axes.
        """
        model, X = unwrap(estimator), as_array(signal, "signal")[None]
        bank = model[0] if hasattr(model, "steps") else None
        if not (isinstance(bank, TemplateBank) and hasattr(model[-1], "coef_")):
            raise ValueError(
                "estimator must be a fitted Pipeline that starts with a TemplateBank "
                "and ends with a linear classifier."
            )
        classes = model.classes_.tolist()
        label = model.predict(X).tolist()[0] if label is None else label
        check_choice(label, classes, "label")
        coefficients = np.atleast_2d(model[-1].coef_)
        if len(coefficients) == 1:  # those of the second class
            coefficients = np.r_[-coefficients, coefficients]
        parts = coefficients[classes.index(label)] * np.ravel(model[:-1].transform(X))
        weights = parts.reshape(len(SUMMARIES), -1).sum(axis=0)

        summaries = np.reshape(bank.transform(X), (len(SUMMARIES), -1))
        weights[summaries[PLACE] == 0] = -np.inf  # they are longer than the signal
        channels = _common.as_picture(bank._with_channels(X)[0])
        matches = [
            _match(bank, channels, k, summaries[:, k], weights[k])
            for k in np.argsort(-weights)[:n_templates]
            if weights[k] > -np.inf
        ]
        return cls(channels, matches, label).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw in the place of `ax`, or in a new figure; returns the display."""
        panels = {(match.channel, match.is_differenced) for match in self.matches}
        keys = sorted(panels | {(channel, False) for channel, _ in panels or [(0, 0)]})
        ax = _common.get_axes(ax, (9, 1 + 2.2 * len(keys)))
        self.figure_ = ax.figure
        self.axes_ = _common.split_axes(ax, len(keys), 1, sharex=True).ravel()
        for panel, (channel, is_differenced) in zip(self.axes_, keys, strict=True):
            values, name = self.signal[channel], f"channel {channel}"
            panel.plot(
                np.diff(values) if is_differenced else values, "0.4", linewidth=0.8
            )
            panel.set_ylabel(f"{name}, differences" if is_differenced else name)
        for k, match in enumerate(self.matches):
            panel = self.axes_[keys.index((match.channel, match.is_differenced))]
            text = f"template {match.number}: {match.weight:+.2g}"
            panel.plot(match.points, match.fit, ".-", color=f"C{k}", label=text)
            panel.legend(fontsize="small")
        title = f"what speaks most for class {self.label}"
        self.axes_[0].set_title(title, loc="left", parse_math=False)
        return self


def _match(
    bank: TemplateBank, channels: NDArray, k: int, summary: NDArray, weight: float
) -> Bunch:
    channel, is_differenced = int(bank.channels_[k]), bool(bank.are_differenced_[k])
    batch = Batch.make(channels[None], bank.units_)
    batch = batch.differenced() if is_differenced else batch
    taps = bank.strides_[k] * np.arange(bank.templates_.shape[1])
    start, stop = batch.starts[channel, 0], batch.stops[channel, 0]
    points = start + int(summary[PLACE] * (stop - start - taps[-1])) + taps
    data = np.diff(channels[channel]) if is_differenced else channels[channel]
    fitted = bank.units_[channel] * summary[AMPLITUDE] * bank.templates_[k]
    return Bunch(
        number=int(k),
        weight=weight,
        channel=channel,
        is_differenced=is_differenced,
        points=points,
        fit=np.ma.masked_invalid(data[points]).mean() + fitted,
    )
