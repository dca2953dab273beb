"""One stamp beside the template fitted to it, and what is left."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit
from sklearn.preprocessing import StandardScaler

from skshape._introspection import find_transformer, unwrap
from skshape._regression.model import WindowModel
from skshape._validation.data import as_array, as_template, central
from skshape._validation.parameters import check_choice
from skshape.plot import _common

_N_REASONS = 3
"""Features that are named. More would not fit under the picture."""

_SURE = 1e-9
"""A probability counts as no nearer to 0 or 1."""


class FitDisplay:
    """A stamp, the least-squares fit of a centred template, and the residual.

    Only the template's window is shown, one row for each channel. Of a volume the
    middle plane is shown.

    Parameters
    ----------
    data : ndarray of shape (n_channels, ...)
        The stamp, with NaN where it is missing.
    fit : ndarray of shape (n_channels, ...)
        The template times its amplitude, on the background.
    amplitudes : ndarray of shape (n_channels,)
        The fitted multiples of the template.
    reasons : dict, default=None
        The features that weighed most in a verdict, each with the log odds that it
        adds to the last class, over what its mean in training would.

    Attributes
    ----------
    axes_ : ndarray of matplotlib.axes.Axes, of shape (n_channels, 3)
        Those of the data, the fit and the residual.
    figure_ : matplotlib.figure.Figure
        Their figure.

    Examples
    --------
    >>> from skshape.plot import FitDisplay
    >>> from skshape.templates import gaussian
    >>> template = gaussian((21, 21), 1.4)
    >>> FitDisplay.from_template(5 * template + 100, template).amplitudes.round(6)
    array([5.])
    """

    def __init__(
        self,
        data: NDArray,
        fit: NDArray,
        amplitudes: NDArray,
        reasons: dict[str, float] | None = None,
    ) -> None:
        self.data = data
        self.fit = fit
        self.amplitudes = amplitudes
        self.reasons = reasons

    @classmethod
    def from_estimator(
        cls, estimator: Any, stamp: ArrayLike, *, ax: Any = None
    ) -> Self:
        """Fit the template of the first skshape transformer in a fitted model.

        If that is a classifier which scales its features last, as that of
        `skshape.make_stamp_classifier` does, those that weighed most are named.

        Parameters
        ----------
        estimator : estimator
            A fitted skshape transformer, or a Pipeline or search that holds one.
        stamp : array-like
            One sample, laid out as in the estimator's X.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : FitDisplay
            The numbers and the axes.
        """
        transformer = find_transformer(estimator)
        if transformer is None:
            raise ValueError(
                "estimator holds no fitted skshape transformer. Fit it first, or use "
                "FitDisplay.from_template."
            )
        (channels,) = transformer._arrange(as_array(stamp, "stamp")[None])
        background = getattr(transformer, "background", 0)
        template = transformer.template_
        reasons = _reasons(unwrap(estimator), as_array(stamp, "stamp")[None])
        return cls(*_fitted(channels, template, background), reasons).plot(ax)

    @classmethod
    def from_template(
        cls,
        stamp: ArrayLike,
        template: ArrayLike,
        *,
        background: int = 0,
        ax: Any = None,
    ) -> Self:
        """Fit a template array.

        Parameters
        ----------
        stamp : array-like
            One sample, no smaller than the template; any axis before the template's
            holds channels.
        template : array-like
            The shape to fit.
        background : {0, 1, 2}, default=0
            Degree of the background: an offset, a slope or a curve.
        ax : matplotlib.axes.Axes, default=None
            Axes whose place the panels take; by default they get a new figure.

        Returns
        -------
        display : FitDisplay
            The numbers and the axes.
        """
        return cls(*_fitted(stamp, template, background)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw in the place of `ax`, or in a new figure; returns the display."""
        ax = _common.get_axes(ax, (9, 2.7 * len(self.data)))
        self.figure_ = ax.get_figure()
        self.axes_ = _common.split_axes(ax, len(self.data), 3)
        for i, axes in enumerate(self.axes_):
            data, fit = (_common.middle_plane(a[i]) for a in (self.data, self.fit))
            (_draw_signal if data.ndim == 1 else _draw_image)(axes, data, fit)
            titles = "data", f"fit, amplitude {self.amplitudes[i]:.3g}", "residual"
            for panel, title in zip(axes, titles, strict=True):
                panel.set_title(title, fontsize="medium")
            if len(self.data) > 1:
                axes[0].set_ylabel(f"channel {i}")
        if self.reasons:
            named = (f"{name} {odds:+.1f}" for name, odds in self.reasons.items())
            text = "log odds from " + ", ".join(named)
            self.axes_[-1, 1].set_xlabel(text, parse_math=False)
        return self


def _fitted(
    stamp: ArrayLike, template: ArrayLike, background: int
) -> tuple[NDArray, NDArray, NDArray]:
    check_choice(background, (0, 1, 2), "background")
    stamp, template = as_array(stamp, "stamp"), as_template(template)
    shape, n_extra = stamp.shape[-template.ndim :], stamp.ndim - template.ndim
    if n_extra not in (0, 1) or np.any(np.greater(template.shape, shape)):
        raise ValueError(
            f"stamp has shape {stamp.shape}; it must be one sample that covers the "
            f"template, of shape {template.shape}."
        )
    window = stamp[central(shape, template.shape)]
    data = _common.as_picture(window).reshape(-1, *template.shape).astype(float)

    model = WindowModel(template, background, data.dtype)
    fit = np.array([model.predict(channel) for channel in data])
    return data, fit, model.amplitude(model.fit_each(data))


def _reasons(model: Any, X: NDArray) -> dict[str, float] | None:
    """Each feature is set to its mean in turn, which is 0 once it is scaled."""
    steps = [step for _, step in getattr(model, "steps", ())]
    if len(steps) < 3 or not isinstance(steps[-2], StandardScaler):
        return None
    if hasattr(steps[0], "transformers_") or not hasattr(model, "predict_proba"):
        return None
    features = np.asarray(model[:-1].transform(X))
    trials = np.r_[features, np.where(np.eye(features.size), 0, features)]
    odds = logit(steps[-1].predict_proba(trials)[:, -1].clip(_SURE, 1 - _SURE))
    changes, names = odds[0] - odds[1:], model[:-1].get_feature_names_out()
    toward_verdict = np.argsort(-changes * np.sign(odds[0]))
    return {names[k]: float(changes[k]) for k in toward_verdict[:_N_REASONS]}


def _draw_signal(axes: NDArray, data: NDArray, fit: NDArray) -> None:
    axes[0].plot(data, color="black", linewidth=0.8)
    axes[1].plot(data, color="0.8", linewidth=0.8)
    axes[1].plot(fit, color=_common.POSITIVE)
    axes[1].sharey(axes[0])
    axes[2].plot(data - fit, color="black", linewidth=0.8)
    axes[2].axhline(0, color=_common.POSITIVE)


def _draw_image(axes: NDArray, data: NDArray, fit: NDArray) -> None:
    """The residual's scale is as long as the data's, so that their sizes compare."""
    low, high = np.nanmin([data, fit]), np.nanmax([data, fit])
    half = (high - low) / 2
    for panel, values, limits, name in [
        (axes[0], data, (low, high), "gray"),
        (axes[1], fit, (low, high), "gray"),
        (axes[2], data - fit, (-half, half), "RdBu_r"),
    ]:
        image = panel.imshow(values, _common.colormap(name), clim=limits)
        panel.get_figure().colorbar(image, ax=panel, shrink=0.85)
        panel.set(xticks=[], yticks=[])
