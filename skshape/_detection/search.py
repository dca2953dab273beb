"""The search of one tile: find, fit, take off, and look again."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skshape._detection.blends import part_blends
from skshape._detection.fitting import Fitter
from skshape._detection.look import Look
from skshape._detection.population import may_be_bright
from skshape._detection.profile import Profile
from skshape._detection.seeds import choose_seeds
from skshape._detection.table import peak_table
from skshape._detection.tile import Tile
from skshape._execution.workspace import Workspace
from skshape._regression.scoring import Scorer, get_scorer

_MAX_ROUNDS = 6


@dataclass(frozen=True)
class Search:
    """The settings of a search, for data of a given whole `shape`."""

    profile: Profile
    scales: tuple[float, ...]
    sign: int
    false_alarms: float
    shape: tuple[int, ...]
    leniency: float = 1.0  # also list peaks down to this share of the threshold
    bright_only: bool = False  # skip those far below the bright population
    free_widths: bool = False  # fit every width, whether or not it is shown to be off

    @cached_property
    def filters(self) -> list[Scorer]:
        """The matched filter at each scale."""
        windows, degree = map(self.profile.window, self.scales), self.profile.background
        return [get_scorer(w, np.dtype("f4"), background=degree) for w in windows]

    def __call__(self, values: NDArray, work: Workspace) -> NDArray:
        """The peaks of the wanted sign in a tile.

        Those of the other sign are fitted too, so that their shoulders go with them.
        """
        tile = Tile(values, self.profile.reach, work)
        fitter = Fitter(tile.data, self.profile, self.scales, self.sign)
        peaks, residual = peak_table(0, values.ndim), tile.data
        for number in range(_MAX_ROUNDS):
            # Lenient peaks come last: taking them off would make the noise look small.
            share = self.leniency if number else 1.0
            look = Look(self, tile, residual, peaks, share, work)
            extremes = look.extremes
            if self.bright_only:
                extremes = extremes[may_be_bright(extremes, peaks)]
            passes = extremes["snr"] > look.seed_share * extremes["threshold"]
            if number == 0:
                # Crowded or broad peaks inflate the noise and hide behind it. Likely
                # ones are taken off on trial, and the next round judges them.
                has_peaks = np.any(extremes["snr"] > 2 * extremes["threshold"])
                least = extremes["threshold"] * look.quiet_noise(extremes)
                least *= 1 if has_peaks else 10
                extremes["free"] = ~passes & (abs(extremes["response"]) > least)
                passes |= extremes["free"]
                passes[~passes] = _is_clean(extremes[~passes], look, fitter)
            extremes["free"] |= self.free_widths | look.is_broader(extremes)
            seeds = choose_seeds(extremes[passes], peaks, residual, fitter, look)

            noise_before = peaks["noise"].copy()
            look.rate(peaks)
            peaks["stale"] = peaks["noise"] < 0.7 * noise_before  # worth a finer fit
            doubtful = _may_have_wrong_width(peaks, look)
            peaks["free"][doubtful] = peaks["stale"][doubtful] = True
            holds = peaks["snr"] >= share * peaks["threshold"]
            dropped = peaks[~holds]
            peaks = fitter.add(peaks, holds, seeds, look, share if number else 0.0)
            if share < 1 or (self.leniency == 1 and _is_settled(peaks, dropped, look)):
                break
            residual = fitter.residual(peaks, work)
        if self.profile.is_bump:
            peaks = part_blends(peaks, fitter, look, self.leniency, work)

        wanted = (self.sign * peaks["amplitude"] >= 0) & ~fitter.is_background(peaks)
        wanted &= peaks["snr"] >= self.leniency * peaks["threshold"]
        if self.leniency < 1:
            peaks["height"] = fitter.heights(peaks)
        for name in ("amplitude", "height", "misfit", "response", "noise"):
            peaks[name] *= tile.unit
        return peaks[wanted]


def _is_clean(extremes: NDArray, look: Look, fitter: Fitter) -> NDArray:
    """Whether each stands out of white noise, and has the template's shape."""
    white = look.white.at(extremes["position"])
    clean = abs(extremes["response"]) > extremes["threshold"] * white
    clean &= extremes["snr"] > 0.5
    fit = fitter.measure(extremes[clean], extremes["width"][clean], alone=True)
    clean[clean] = fit.across**2 - fit.count * white[clean] ** 2 < 0.2 * fit.along**2
    return clean


def _may_have_wrong_width(peaks: NDArray, look: Look) -> NDArray:
    """In short data, wrong widths inflate the very noise that they are judged by."""
    if look.n_independent > 100:
        return np.zeros(len(peaks), bool)
    white = look.white.at(peaks["position"])
    is_inflated = look.quiet_noise(peaks) > 1.5 * white
    return ~peaks["free"] & np.any(is_inflated & (peaks["misfit"] > white / 2))


def _is_settled(peaks: NDArray, dropped: NDArray, look: Look) -> bool:
    """Whether this round can neither have uncovered more peaks nor moved the noise."""
    new = peaks[peaks["new"]]
    change = np.sum(dropped["snr"] ** 2) + np.sum(new["snr"] ** 2)
    excess = new["snr"] / new["threshold"]
    return change < look.n_independent / 30 and bool(
        np.all((excess > 0.8) & (excess < 2))
    )
