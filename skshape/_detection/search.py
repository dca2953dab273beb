"""The search of one array in memory: the steps, in their order."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from skshape._detection import candidates, constants, pursuit
from skshape._detection.filtering import Filter, Response
from skshape._detection.fit import Fitter
from skshape._detection.measurement import measure
from skshape._detection.peaks import joined, peak_table, select
from skshape._detection.prominence import screened
from skshape._detection.samples import Samples
from skshape._detection.selection import may_be_bright
from skshape._detection.shapes import Shapes
from skshape._detection.spectrum import Spectrum


@dataclass(frozen=True)
class Search:
    """Finds the peaks in an array, by turns with its noise."""

    shapes: Shapes
    sign: int
    background: int
    false_alarms: float
    size: tuple[int, ...]  # of all the data, for which `false_alarms` is meant
    leniency: float = 1.0  # the share of the threshold down to which peaks are listed
    bright_only: bool = False  # peaks that are far below the typical height are let be

    def __call__(self, samples: Samples, locations: NDArray | None = None) -> NDArray:
        """The rows for `samples`; a signal's may lie at uneven `locations`."""
        residual, sigma = samples.values.copy(), self.shapes.sigma
        peaks = tried = peak_table(0, residual.ndim)
        is_crowd, changed, color = False, 0, np.zeros(2)
        for turn in range(constants.ROUNDS + 2):
            filled = samples.filled(residual)
            # The noise is measured anew for as long as many peaks come or go.
            if not turn or changed > constants.SHARE**2 * len(peaks):
                reach = self.shapes.reach * self.shapes.scales[-1]
                measured = Spectrum.measure(filled, samples, sigma, reach)
            # A few bright peaks are skewed too, so they are taken off first.
            may_be_crowd = measured.is_crowd and not self.shapes.is_step
            is_crowd |= may_be_crowd and turn > bool(changed)
            spectrum = measured.capped() if is_crowd else measured.limited()
            responses = self._respond(filled, samples, spectrum, is_crowd)
            new = candidates.extremes(responses)
            if is_crowd:  # its troughs are no dips
                side = measured.skew * (abs(measured.skew) > constants.CROWD_SKEW)
                new = select(
                    new, (new["height"] * self.sign >= 0) | (new["height"] * side > 0)
                )

            fitter = self._fitter(residual, locations, responses[0], spectrum)
            peaks = candidates.rescored(peaks, responses, fitter)
            faint = peaks["snr"] < peaks["threshold"]
            peaks = pursuit.drop(fitter, peaks, faint)
            new = self._admit(
                new[: len(new) * (turn < constants.ROUNDS)], peaks, responses, fitter
            )
            new = candidates.untried(new, tried, sigma)
            changed = len(new) + faint.sum()
            rises = np.log(spectrum(np.array([0.5**2, 1])) / spectrum.power[-1])
            if abs(rises - color).max() > np.log(constants.CROWD_SLOPE):
                peaks["is_stale"], peaks["is_tried"], color = True, False, rises
                changed += len(peaks)  # all were fitted for noise of another colour
            is_settled = is_crowd or not may_be_crowd
            if is_settled and not changed:
                break
            count = len(peaks)
            peaks, tried = pursuit.add(fitter, peaks, new), joined(tried, new)
            changed = max(changed, len(peaks) - count)  # splits count too
            if is_settled and changed < constants.SHARE**3 * len(peaks):
                break
        if self.leniency < 1:
            new = candidates.extremes(responses, self.leniency)
            new = self._admit(new, peaks, responses, fitter, self.bright_only)
            new["is_doubtful"] = True  # fitted once and alone, so they change no other
            fitter.draw(new, -1.0)
            peaks = joined(peaks, new)
        if is_crowd:  # errors are those of the noise that is really left
            spectrum = measured.limited()
            responses = self._respond(filled, samples, spectrum, False)
            fitter = self._fitter(residual, locations, responses[0], spectrum)
        return measure(fitter, peaks, self.sign, self.leniency)

    def _respond(
        self, filled: NDArray, samples: Samples, spectrum: Spectrum, is_crowd: bool
    ) -> list[Response]:
        """The response to each template at each scale; they share the false alarms."""
        kinds = range(len(self.shapes.area))
        tests, responses = [*itertools.product(kinds, self.shapes.scales)], []
        count = self.false_alarms / len(tests) / (1 if self.sign else 2)
        for kind, scale in tests:
            matched = Filter.design(self.shapes, kind, scale, spectrum, self.background)
            responses.append(
                Response.make(matched, filled, samples, self.size, count, is_crowd)
            )
        return responses

    def _fitter(
        self,
        residual: NDArray,
        locations: NDArray | None,
        response: Response,
        spectrum: Spectrum,
    ) -> Fitter:
        """The noise's colour is the spectrum's, and its level the response's."""
        white = spectrum.power[-1] ** 0.5 / response.filter.spread
        level = replace(response.level, grid=response.level.grid * white)
        problem = Fitter.pose(response.samples, self.shapes, self.background, spectrum)
        compiled = self.shapes.on(residual.shape, locations)
        return Fitter(response.samples, residual, self.shapes, compiled, problem, level)

    def _admit(
        self,
        new: NDArray,
        peaks: NDArray,
        responses: list[Response],
        fitter: Fitter,
        strict: bool = True,
    ) -> NDArray:
        if self.bright_only:
            new = select(new, may_be_bright(new, peaks, self.sign))
        if not len(new):
            return new
        new = screened(fitter, peaks, new, strict)
        return candidates.without_sidelobes(new, responses, fitter, self.sign)
