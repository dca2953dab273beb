"""One look at a tile's residual: its noise, its thresholds and its extremes."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from skshape._detection.noise import Noise, white_noise
from skshape._detection.profile import directions
from skshape._detection.table import nearest_scale, peak_table
from skshape._detection.tile import Tile
from skshape._execution.tiles import load, plan_tiles
from skshape._execution.workspace import Workspace
from skshape._kernels.extrema import find_extrema
from skshape._regression.scoring import Scorer

if TYPE_CHECKING:
    from skshape._detection.search import Search

# Peaks this many times over the threshold can afford a sharper, noisier filter,
# which parts close pairs.
_BRIGHT = 2.0
_SHARPENING = 0.7


class Look:
    """The matched filter at each scale on `residual`, from which `peaks` are gone.

    `extremes` has every extreme that may reach a `share` of its threshold once it is
    fitted; before the fit, `seed_share` of it is enough.
    """

    def __init__(
        self,
        search: "Search",
        tile: Tile,
        residual: NDArray,
        peaks: NDArray,
        share: float,
        work: Workspace,
    ) -> None:
        self._search, self._tile = search, tile
        self.seed_share = 0.9 * share
        self.white = white_noise(residual, tile.least_noise)
        self._most_white = 10 * np.quantile(self.white.values, 0.1)
        self._responses: list[NDArray] = []
        self._noises: list[Noise] = []
        self._thresholds: list[float] = []
        found = []
        for k, scale in enumerate(search.scales):
            response = work.empty(*residual.shape, dtype=np.float32)
            _respond(residual, search.filters[k], response, work)
            self._responses.append(response)
            core = search.profile.core * scale
            noise = Noise(response, self.white, core, tile.data, peaks)
            self._noises.append(noise)
            self._thresholds.append(self._threshold(noise, search.filters[k]))

            # Before any peak is off, only white noise is known not to be inflated.
            least = self._thresholds[k] * (
                noise.least if len(peaks) else min(noise.least, self.white.values.min())
            )
            table = self._extremes(response, k, self.seed_share * least, 0)
            bright = table["snr"] > 1.25 * _BRIGHT * table["threshold"]
            if search.profile.is_bump and scale == min(search.scales) and bright.any():
                sharp = self._extremes(
                    response,
                    k,
                    _BRIGHT * self._thresholds[k] * noise.least,
                    _SHARPENING,
                )
                found.append(sharp[sharp["snr"] > _BRIGHT * sharp["threshold"]])
                table = table[~bright]
            found.append(table)
        self.extremes = np.concatenate(found)
        self.n_independent = self._noises[0].n_independent

    def rate(self, peaks: NDArray) -> None:
        """Set each peak's significance by the noise at its nearest scale."""
        nearest, position = nearest_scale(peaks, self._search.scales), peaks["position"]
        for k, noise in enumerate(self._noises):
            peaks["noise"][nearest == k] = noise.at(position[nearest == k])
        peaks["noise"] = np.maximum(peaks["noise"], self._tile.rounding_at(position))
        peaks["snr"] = abs(peaks["response"]) / peaks["noise"]
        peaks["threshold"] = np.array(self._thresholds)[nearest]

    def is_broader(self, extremes: NDArray) -> NDArray:
        """Whether the next scale responds clearly more, at each of the extremes."""
        nearest = nearest_scale(extremes, self._search.scales)
        index, gain = extremes["position"].astype(int), np.zeros(len(extremes))
        for k, response in enumerate(self._responses[1:]):
            rows = nearest == k
            gain[rows] = response[tuple(index[rows].T)] / extremes["response"][rows]
        return gain > 1.3

    def around(self, centers: NDArray, extremes: NDArray) -> NDArray:
        """The median response on a ring about each centre, through its extreme.

        On a signal, that is the response on the other side.
        """
        sigma = self._search.profile.sigma
        if len(sigma) == 1:
            rings = (2 * centers - extremes["position"])[:, None]
        else:
            radius = np.linalg.norm((extremes["position"] - centers) / sigma, axis=1)
            half = directions(len(sigma)) * sigma
            rings = centers[:, None] + radius[:, None, None] * np.vstack([half, -half])
        nearest = nearest_scale(extremes, self._search.scales)
        values = np.empty(rings.shape[:2])
        for k, response in enumerate(self._responses):
            rows = nearest == k
            ring = np.moveaxis(rings[rows], -1, 0)
            values[rows] = map_coordinates(response, ring, order=1, mode="nearest")
        return np.median(np.nan_to_num(values), axis=1)

    def quiet_noise(self, peaks: NDArray) -> NDArray:
        """The noise at each peak as it would be if no peaks inflated it."""
        white = np.minimum(self.white.at(peaks["position"]), self._most_white)
        ratio = np.array([noise.quiet_ratio for noise in self._noises])
        noise = white * ratio[nearest_scale(peaks, self._search.scales)]
        return np.maximum(noise, self._tile.rounding_at(peaks["position"]))

    def _threshold(self, noise: Noise, scorer: Scorer) -> float:
        search = self._search
        n_tests = len(search.scales) * (1 if search.sign else 2)
        u = noise.threshold(search.shape, search.false_alarms / n_tests)
        # Counts have a long upper tail: this is Cornish and Fisher's first correction.
        skew = self._tile.skewness(self.white) * np.sum(scorer.model.basis[-1] ** 3)
        return u + max(skew * (search.sign or 1), 0) * (u * u - 1) / 6

    def _extremes(
        self, response: NDArray, k: int, least: float, sharpening: float
    ) -> NDArray:
        shape, model = self._search.profile.shape, self._search.filters[k].model
        sigma = shape.sigma * self._search.scales[k]
        step = np.ceil(sigma).astype(int)
        weight = sharpening * (sigma / step) ** 2 * (shape.reach > 0)
        index = find_extrema(response[(None,) * shape.first_axis], least, step, weight)

        table = peak_table(len(index), response.ndim)
        table["position"] = np.transpose(np.unravel_index(index, response.shape))
        table["width"], table["response"] = self._search.scales[k], response.take(index)
        table["amplitude"] = (
            table["response"] / model.template_norm / model.template_unit
        )
        self.rate(table)
        return table


def _respond(residual: NDArray, scorer: Scorer, out: NDArray, work: Workspace) -> None:
    """Write each window's projection on the template, in the data's units."""
    window = scorer.model.shape
    for region in plan_tiles(out.shape, window, scorer.sliding.tile_size):
        part = load(residual, region, window, work)[None]
        out[region] = scorer.sliding.project(part, work).reshape(out[region].shape)
