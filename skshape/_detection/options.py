"""What `detect`'s parameters mean: the search they ask for, and what is kept of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection import population
from skshape._detection.profile import Profile
from skshape._detection.search import Search
from skshape._detection.tiling import find_sigma, search_tiles
from skshape._validation.parameters import (
    SIGNS,
    Sigma,
    Width,
    check_choice,
    check_positive,
    check_scales,
)
from skshape._validation.template import TemplateLike, Unlearned, check_template

# Where more than the noise decides, candidates go down to this share of its threshold.
_LENIENCY = 0.5


@dataclass(frozen=True)
class Options:
    """The parameters of `detect`."""

    sigma: Sigma | None
    template: TemplateLike
    width: Width | None
    scales: Sequence[float] | None
    sign: str
    background: int
    false_alarms: float
    min_amplitude: float | str | None
    min_distance: float | None
    n_jobs: int | None

    def __post_init__(self) -> None:
        check_choice(self.sign, SIGNS, "sign")
        check_choice(self.background, (0, 1, 2), "background")
        check_positive(self.false_alarms, "false_alarms")
        if self.min_amplitude is not None and not self._is_auto:
            check_positive(
                self.min_amplitude, 'min_amplitude, if not "auto",', zero=True
            )
        if self.min_distance is not None:
            check_positive(self.min_distance, "min_distance", zero=True)
        if isinstance(check_template(self.template), Unlearned):
            raise ValueError('template="learned" needs examples: use TemplateDetector.')

    def resolve(self, *arrays: NDArray) -> Self:
        """The same options with a sigma, from the template or the data if need be."""
        if self.sigma is not None:
            return self
        if check_template(self.template).shape:
            return replace(
                self, sigma=tuple(self.profile(arrays[0].ndim).sigma.tolist())
            )
        loose = replace(self, width=None, min_amplitude=None)
        sigma = find_sigma(
            arrays, lambda s, shape: replace(loose, sigma=s)._search(shape)
        )
        return replace(self, sigma=sigma)

    def profile(self, ndim: int) -> Profile:
        """The template to look for."""
        return Profile.make(
            self.template, self.sigma, self.width, self.background, ndim
        )

    def by_rules(self, data: NDArray) -> NDArray:
        """The peaks that the parameters accept."""
        if not self._is_auto:
            return self._find(data)
        peaks = self._find(data, _LENIENCY, bright_only=True)
        return peaks[population.is_bright(peaks, self._distance * self._are_events)]

    def candidates(self, data: NDArray) -> tuple[NDArray, NDArray]:
        """Peaks for a model to choose from, and their features."""
        peaks = self._find(data, _LENIENCY)
        return peaks, population.describe(peaks, self._distance, self._are_events)

    def table(self, peaks: NDArray, ndim: int) -> NDArray:
        """The public columns of `peaks`."""
        sigma = np.prod(np.broadcast_to(np.array(self.sigma), ndim)) ** (1 / ndim)
        columns = {f"position_{k}": axis for k, axis in enumerate(peaks["position"].T)}
        columns |= {"amplitude": peaks["amplitude"], "sigma": peaks["width"] * sigma}
        columns |= {"snr": peaks["snr"], "log_bayes": peaks["log_bayes"]}
        table = np.empty(len(peaks), [(name, float) for name in columns])
        for name, column in columns.items():
            table[name] = column
        return table

    @property
    def _is_auto(self) -> bool:
        return isinstance(self.min_amplitude, str) and self.min_amplitude == "auto"

    @property
    def _distance(self) -> float:
        """Fitted positions are inexact, so half a sample is forgiven."""
        return max((self.min_distance or 0) - 0.5, 0)

    @property
    def _are_events(self) -> bool:
        """Whether `min_distance` reaches beyond one peak, to the lobes around it."""
        return bool(self._distance > 8 * np.max(np.array(self.sigma)))

    def _search(self, shape: tuple[int, ...]) -> Search:
        profile = self.profile(len(shape))
        if np.any(np.greater(2 * profile.sigma, shape)):
            raise ValueError(
                f"The template, of sigma {profile.sigma.round(1).tolist()}, is too "
                f"wide for data of shape {shape}. sigma is in samples, and may be one "
                "per axis."
            )
        # Lines in a spectrum differ in width; the spots of one image seldom do.
        varied = len(shape) == 1 and profile.is_bump and not self._is_auto
        scales = ((1, 2) if varied else (1,)) if self.scales is None else self.scales
        return Search(
            profile, check_scales(scales), SIGNS[self.sign], self.false_alarms, shape
        )

    def _find(
        self, data: NDArray, leniency: float = 1, bright_only: bool = False
    ) -> NDArray:
        search = replace(
            self._search(data.shape), leniency=leniency, bright_only=bright_only
        )
        peaks = search_tiles(data, search, self.n_jobs)
        if self.min_amplitude is not None and not self._is_auto:
            peaks = peaks[abs(peaks["amplitude"]) >= float(self.min_amplitude)]
        if self._distance:
            heights = peaks["height"] if leniency < 1 else abs(peaks["amplitude"])
            peaks = peaks[population.thin(peaks["position"], heights, self._distance)]
        return peaks
