"""What each mechanism of the search is worth, on the whole jobs and all the scenes."""

import pkgutil
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from time import process_time
from unittest.mock import patch

import numpy as np

from skshape._detection.drawing import draw
from skshape._detection.measuring.areas import Estimate

from common import publish, run_parts, table, timed
from scenes import SCENES, judge
from scorecard import jobs, search

MOST_NAMED = 3  # of the scenes that fail


def nothing(*args):
    return None


def all_of(number, answer):
    """A test that gives this answer for each row of the argument with that number."""
    return lambda _, *args, **options: np.full(len(args[number]), answer)


def no_mask(_, values, *args):
    return np.zeros(values.shape, bool)


def flat_spectrum(make, *args):
    spectrum = make(*args)
    spectrum.log_power[:] = spectrum.log_at(np.zeros(1))
    return spectrum


def even_level(measure, *args):
    levels = measure(*args)
    levels.offsets[:] = 0
    return levels


def take_in_all(_, query, noise, residual, new):
    draw(residual, noise.samples.locations, query.shapes.forms, new, -1.0)
    return new


def unskewed(_, threshold, skew):
    return np.broadcast_to(threshold, skew.shape)


def plain_significance(_, peaks, normal_threshold):
    return peaks["snr"] / peaks["threshold"]


def only_the_fit(_, fit, *args):
    return fit


def only_the_sum(_, fit, total, doubt, *args):
    return Estimate(*np.where(doubt < np.inf, total, fit))


# What is patched in skshape._detection, and with what. A function is handed the
# original before its arguments.
MECHANISMS = {
    "mask of fill values": ("records.loading.find_stuck", no_mask),
    "mask of bleed trails": ("records.loading.find_trails", no_mask),
    "mending of outliers": ("records.loading.mend_outliers", nothing),
    "bins": ("records.piece.bin_sizes", lambda *args: np.ones(3)),
    "scales for other widths": ("records.scale.SURE", np.inf),
    "jumps": ("search.take_off_jumps", nothing),
    "trend": ("background.trend.Trend.renew", nothing),
    "whitening": ("noise.spectrum.Spectrum.make", flat_spectrum),
    "crowds by their skewness": ("noise.spectrum.CROWD_SKEW", np.inf),
    "crowds by their wave": ("noise.spectrum.WAVE_CONTRAST", np.inf),
    "crowds in short records": ("noise.spectrum.FEWEST_VALUES", 0),
    "local level": ("noise.levels.Levels.measure", even_level),
    "cap on that level": ("noise.model.LOCAL_CROWD", np.inf),
    "local white noise": ("noise.model.SURE_GRAIN", 1e3),
    "threshold for skewed noise": ("noise.threshold.for_skewed_noise", unskewed),
    "troughs in crowds": ("pursuit.rounds._is_trough", all_of(2, False)),
    "showing in the data": ("pursuit.rounds.shows_in_the_data", all_of(2, True)),
    "distinct peaks": ("pursuit.rounds.are_distinct", all_of(2, True)),
    "waiting of sidelobes": ("pursuit.rounds.take_in", take_in_all),
    "narrow candidates first": ("pursuit.responses.WIDE_WEIGHT", 1.0),
    "fitting in groups": ("pursuit.fit.GROUP_SIZE", 1),
    "fitting in smooth noise": ("pursuit.fit.WHITE_EXCESS", np.inf),
    "wings and tails": ("shapes.Shapes.is_flexible", False),
    "sandwich error": ("pursuit.verdicts._significance", plain_significance),
    "growing apertures": ("measuring.apertures._grow", nothing),
    "baseline": ("measuring.stage.move_to_baseline", nothing),
    "sum in the area": ("measuring.areas.blended", only_the_fit),
    "fit in the area": ("measuring.areas.blended", only_the_sum),
}


def without(mechanism):
    if mechanism is None:
        return nullcontext()
    name, stand_in = MECHANISMS[mechanism]
    target = f"skshape._detection.{name}"
    original = pkgutil.resolve_name(target)
    if not callable(stand_in):
        return patch(target, stand_in)
    return patch(target, lambda *args, **options: stand_in(original, *args, **options))


def outcome(mechanism):
    """Each job's F1, the seconds that they take, and the scenes that fail."""
    warnings.simplefilter("ignore")
    with without(mechanism):
        found, seconds = zip(
            *(timed(partial(search, job), process_time) for job in jobs()), strict=True
        )
        failing = [name for name, make in SCENES.items() if not judge(make).holds]
    f1 = [job.f1(each) for job, each in zip(jobs(), found, strict=True)]
    return np.array(f1), sum(seconds), failing


def mechanisms():
    outcome(None)  # compiles
    with ProcessPoolExecutor(2) as pool:
        (before, usual, known), *outcomes = pool.map(outcome, [None, *MECHANISMS])
    rows = []
    for name, (f1, seconds, failing) in zip(MECHANISMS, outcomes, strict=True):
        change, lost = (f1 - before).round(3), [s for s in failing if s not in known]
        worst = f"{jobs()[change.argmin()].name} {change.min():+.3f}"
        named = ", ".join(lost[:MOST_NAMED])
        if len(lost) > MOST_NAMED:
            named += f" and {len(lost) - MOST_NAMED} more"
        mean, time = f"{(f1 - before).mean():+z.3f}", f"{seconds / usual:.1f}x"
        rows.append([name, mean, worst if change.min() < 0 else "", named, time])
    text = f"As it stands, {len(SCENES) - len(known)} of {len(SCENES)} scenes hold.\n\n"
    header = ["without", "mean F1", "worst job", "scenes that fail", "time"]
    publish("benchmarks.md", "mechanisms", text + table(header, rows))


if __name__ == "__main__":
    run_parts(mechanisms)
