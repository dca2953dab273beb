"""The search of differences for tracks: filter, stack, refine, fit."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.records.options import Options
from skshape._detection.records.scale import with_sigma_settled
from skshape._moving.differencing import Differences
from skshape._moving.fitting import Fits, fit_tracks
from skshape._moving.frames import Frames
from skshape._moving.plan import Plan
from skshape._moving.responses import Responses
from skshape._moving.tracks import find_tracks
from skshape._validation.parameters import SIGNS, check_choice
from skshape._validation.template import check_templates
from skshape._validation.times import check_times

STAMP_REACH, LEAST_STAMP_REACH = 6.0, 10
"""Sigmas to either side of a stamp's centre, and at least pixels."""

BATCH_SIZE = 2**23
"""Samples of the tracks' stamps that are fitted at a time."""


@dataclass(frozen=True)
class Search:
    """What is looked for."""

    plan: Plan
    sigma: Any  # as a user would give it
    template: NDArray  # on a stamp, with two axes
    sign: int
    least_noise: NDArray  # of each frame
    has_sky: bool
    is_lazy: bool
    n_jobs: int | None

    @classmethod
    def make(
        cls,
        frames: Frames,
        sigma: Any,
        *,
        times: Any,
        max_speed: Any,
        velocities: Any,
        template: Any,
        sign: str,
        subtract: bool,
        n_jobs: int | None,
    ) -> Self:
        """From the user's arguments, which are checked before any work."""
        check_choice(sign, SIGNS, "sign")
        seconds, middle = (
            check_times(times, len(frames)),
            frames.records[len(frames) // 2],
        )
        (form,) = check_templates(template, frames.ndim)
        options = Options.for_measuring(sigma, template, None, 1, n_jobs)
        options = with_sigma_settled(replace(options, scales=(1,)), [middle])
        shapes, sigmas = options.shapes(middle), options.sigmas(middle)
        width = float((shapes.bell[0, -frames.ndim :] * sigmas).mean())
        plan = Plan.make(seconds, middle.data.shape, width, max_speed, velocities)

        side = 2 * max(round(STAMP_REACH * width), LEAST_STAMP_REACH) + 1
        if form.shape:
            halves = np.array(form.shape) // 2
            after = np.maximum(side // 2, halves) - (form.shape - halves - 1)
            drawn = np.pad(form.source, np.c_[np.maximum(side // 2 - halves, 0), after])
        else:
            drawn = form.draw((side,) * frames.ndim, options.sigma)
        return cls(
            plan,
            options.sigma,
            np.atleast_2d(drawn).astype(float),
            SIGNS[sign],
            np.array([frames.least_noise(k) for k in range(len(frames))]),
            subtract,
            frames.is_lazy,
            n_jobs,
        )

    def run(self, differences: Differences, false_alarms: float) -> Fits:
        """The tracks, the surest first. They leave the still sky, in place."""
        plan, signs = self.plan, [self.sign] if self.sign else [1, -1]
        responses = Responses.make(
            differences, self.template, plan.sigma, self.least_noise, self.n_jobs
        )
        threshold = plan.threshold(false_alarms / len(signs))
        options = not self.has_sky, self.is_lazy, self.n_jobs
        tracks = np.empty((0, 4))
        for sign in signs if np.isfinite(responses.usual).any() else []:
            found = find_tracks(responses, plan, sign, threshold, *options)
            tracks = np.vstack([tracks, found])

        count = len(tracks) * len(plan.phases) * self.template.size // BATCH_SIZE + 1
        batches = [
            fit_tracks(each, differences, responses, plan, self.template, self.has_sky)
            for each in np.array_split(tracks, count)
        ]
        fits = Fits(*map(np.concatenate, zip(*batches, strict=True)))
        return fits.take(np.argsort(-fits.snr, kind="stable"))
