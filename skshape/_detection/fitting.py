"""Fitting the peaks of a tile together, and dropping those that do not hold."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.look import Look
from skshape._detection.profile import Profile, subtract, three
from skshape._detection.table import nearest_scale, pairs_within
from skshape._execution.workspace import Workspace
from skshape._kernels import peaks as kernels
from skshape._kernels.bayes_factor import log_bayes
from skshape._regression.model import Fit

_WIDEST = 4  # times the largest scale
_NARROWEST = 0.4  # samples
FLANK = 1.7  # cores
_NEGLIGIBLE = 1e-4  # of a neighbour's amplitude


class Fitter:
    """Fits tables of peaks to one tile's `data`."""

    def __init__(
        self, data: NDArray, profile: Profile, scales: tuple[float, ...], sign: int
    ) -> None:
        self.data, self._cube = data, data[(None,) * profile.shape.first_axis]
        self.profile, self._scales, self.sign = profile, scales, sign

    def add(
        self, old: NDArray, keep: NDArray, seeds: NDArray, look: Look, share: float
    ) -> NDArray:
        """The peaks to `keep`, and new ones that reach a `share` of the threshold."""
        old["new"], seeds["new"], seeds["stale"] = False, True, True
        profile = self.profile
        # What is left on a peak's flank may be that peak's own, if it is broader.
        i, j, _ = pairs_within(old, seeds, profile.core, FLANK * old["span"])
        own = (
            keep[i] & ~old["free"][i] & (old["response"][i] * seeds["response"][j] > 0)
        )
        for flag in ("free", "stale", "new"):
            old[flag][i[own]] = True
        seeds = np.delete(seeds, j[own])

        peaks = np.concatenate([old, seeds])
        keep = np.append(keep, np.ones(len(seeds), bool))
        while True:
            gone, peaks = peaks[~keep], peaks[keep]
            _, disturbed, _ = pairs_within(
                gone, peaks, profile.reach, 1.5 * gone["span"]
            )
            peaks["stale"][disturbed] = True
            if not peaks["stale"].any():
                return peaks
            peaks = peaks[np.argsort(peaks["position"][:, 0], kind="stable")]
            sign = np.sign(peaks["amplitude"])
            self._fit(peaks, look)
            look.rate(peaks)

            keep = (sign * peaks["amplitude"] > 0) & (sign * peaks["response"] > 0)
            keep &= peaks["snr"] >= share * peaks["threshold"]
            radius = 2 * profile.window_in_cores * peaks["span"]
            i, j, distance = pairs_within(peaks, peaks, profile.core, radius)
            rank, height = peaks["snr"].argsort().argsort(), abs(peaks["amplitude"])
            twin = keep[i] & (rank[j] < rank[i]) & (distance < peaks["span"][i])
            keep[j[twin]] = False
            keep[j[height[j] < _NEGLIGIBLE * height[i]]] = False

    def try_out(self, seeds: NDArray, others: NDArray, look: Look) -> NDArray:
        """A fit of the `seeds` among the `others`, which changes neither table."""
        peaks = np.concatenate([seeds, others])
        peaks["stale"][: len(seeds)] = True
        order = np.argsort(peaks["position"][:, 0], kind="stable")
        peaks = peaks[order]
        self._fit(peaks, look)
        look.rate(peaks)
        return peaks[order.argsort()[: len(seeds)]]

    def measure(self, peaks: NDArray, widths: NDArray, alone: bool = False) -> Fit:
        """Fit the amplitude alone, at each width but 0, with or without the others."""
        return self._measure(self.profile.shape, peaks, widths, alone)

    def misfit_alone(self, extremes: NDArray) -> NDArray:
        """The mean square that a fit to each leaves, if it were the only peak."""
        stale, noise = np.ones(len(extremes), bool), extremes["noise"].copy()
        fit, _, _ = self._descend(extremes, stale, noise, alone=True)
        keeps_sign = fit.along * extremes["response"] > 0
        return np.where(keeps_sign, fit.across**2 / fit.count, np.inf)

    def heights(self, peaks: NDArray) -> NDArray:
        """Amplitudes at the nearest scale, over the background right beside the peak.

        On more axes a nearer rim has samples enough. Neighbours may hide a peak or,
        as the lobes of one event, add to it: the greater reading counts.
        """
        shape = self.profile.shape
        reach = np.minimum(np.maximum(4 * shape.sigma / self.data.ndim, 2), shape.reach)
        reach = reach if self.profile.is_bump else shape.reach
        widths = np.take(self._scales, nearest_scale(peaks, self._scales))
        heights = 1e-3 * abs(peaks["amplitude"])
        for alone in (True, False):
            fit = self._measure(shape._replace(reach=reach), peaks, widths, alone)
            norm = np.where(fit.template_norm > 0, fit.template_norm, np.inf)
            heights = np.maximum(
                heights, np.sign(peaks["amplitude"]) * fit.along / norm
            )
        return heights

    def residual(self, peaks: NDArray, work: Workspace) -> NDArray:
        """The data less the peaks."""
        residual = work.empty(*self.data.shape)
        residual[...] = self.data
        return subtract(residual, self.profile.shape, _rows(peaks))

    def is_background(self, peaks: NDArray) -> NDArray:
        """Whether each peak grew as wide as it may."""
        return peaks["width"] >= _WIDEST * max(self._scales)

    def _measure(
        self, shape: kernels.Shape, peaks: NDArray, widths: NDArray, alone: bool
    ) -> Fit:
        rows, widths = _rows(peaks), widths.astype(float)
        return Fit(*kernels.measure(self._cube, shape, rows, widths, alone))

    def _descend(
        self, peaks: NDArray, stale: NDArray, noise: NDArray, alone: bool = False
    ) -> tuple[Fit, NDArray, NDArray]:
        """The fit of the stale peaks, their new rows, and which widths were fitted."""
        rows, free, bounds = _rows(peaks), peaks["free"].copy(), self._bounds(peaks)
        shape, finest = self.profile.shape, min(self._scales)
        columns = kernels.fit(
            self._cube, shape, rows, stale.copy(), free, noise, bounds, finest, alone
        )
        return Fit(*columns), rows, free

    def _fit(self, peaks: NDArray, look: Look) -> None:
        """Fit the stale peaks, and any that they disturb, in place."""
        shape = self.profile.shape
        fit, rows, free = self._descend(peaks, peaks["stale"], look.quiet_noise(peaks))
        peaks["position"] = rows[:, shape.first_axis : 3]
        peaks["width"] = rows[:, kernels.WIDTH]
        peaks["amplitude"] = rows[:, kernels.AMPLITUDE]
        peaks["span"] = peaks["width"].clip(min(self._scales))
        peaks["free"], peaks["stale"] = free, False

        # Significance is known only at the scales that were searched.
        refitted, scores = fit.count > 0, np.empty(len(peaks))
        widths = np.take(self._scales, nearest_scale(peaks, self._scales))
        at_scale = self.measure(peaks, widths * (refitted & free))
        dof = (fit.count.round() - len(shape.powers) - 1).clip(1)
        log_bayes(abs(fit.along), fit.across, dof, abs(self.sign), scores)
        excess = fit.across**2 / dof - look.white.at(peaks["position"]) ** 2
        np.copyto(
            peaks["response"], np.where(free, at_scale.along, fit.along), where=refitted
        )
        np.copyto(peaks["misfit"], np.sqrt(excess.clip(0)), where=refitted)
        np.copyto(peaks["log_bayes"], scores, where=refitted)

    def _bounds(self, peaks: NDArray) -> NDArray:
        """For each peak, the least and the greatest position and width."""
        position = three(peaks["position"], 0.0)
        drift = three(peaks["width"][:, None] * self.profile.core, 0.0)
        bounds = np.empty((len(peaks), 2, 4))
        bounds[:, 0, :3] = np.maximum(position - drift, 0)
        bounds[:, 1, :3] = np.minimum(
            position + drift, np.subtract(self._cube.shape, 1)
        )
        bounds[:, 0, 3] = min(_NARROWEST / self.profile.sigma.min(), *self._scales)
        bounds[:, 1, 3] = _WIDEST * max(self._scales)
        return bounds


def _rows(peaks: NDArray) -> NDArray:
    """The table as the kernels take it."""
    position = three(peaks["position"], 0.0)
    return np.column_stack([position, peaks["width"], peaks["amplitude"]])
