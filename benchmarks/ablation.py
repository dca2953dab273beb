"""What each mechanism of the search is worth.

By default on the start of each job and one draw of each scene; --full takes all.
"""

import pkgutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from skshape._old_detection.background import Background

from common import publish, run_parts, table
from scenes import SCENES, judge
from scorecard import jobs, search

IS_FULL = "--full" in sys.argv
MOST_RECORDS, MOST_EVENTS = 2, 30
MOST_SAMPLES = {1: 15_000, 2: 512**2, 3: 100_000}  # by axes


def flat_spectrum(measure, *args):
    spectrum = measure(*args)
    return replace(spectrum, power=spectrum(np.ones_like(spectrum.power)))


def even_level(measure, *args):
    level = measure(*args)
    return replace(level, grid=np.full_like(level.grid, np.median(level.grid)))


def no_background(_, samples, shapes, edges, rest):
    return Background(np.zeros(rest.shape), edges)


def for_all(answer):
    """A rule that gives this answer for each peak, or for each pair."""
    return lambda _, fitter, peaks, *rest, **options: np.full(len(peaks), answer)


def always_shows(_, data, weights, tops, directions):
    return np.ones(len(tops.positions), bool)


def no_misfit_sidelobes(_, new, *rest):
    return np.zeros(len(new), bool)


def plain_significance(_, fitter, peaks, *reports):
    return peaks["snr"] / peaks["threshold"]


# What is patched in skshape._old_detection, and with what. A function is handed the
# original before its arguments.
MECHANISMS = {
    "mask": ("samples.find_missing", lambda _, values: ~np.isfinite(values)),
    "background": ("search.estimate_background", no_background),
    "edges": ("edges.Edges.exist", False),
    "whitening": ("spectrum.Spectrum.measure", flat_spectrum),
    "crowd cap": ("crowd.Texture.looks_crowded", False),
    "slow level": ("level.Level.measure", even_level),
    "grain": ("level.Grain.extra_variance", for_all(0.0)),
    "sandwich error": ("listing.significance", plain_significance),
    "waiting of sidelobes": ("candidates.without_sidelobes", lambda _, new, *rest: new),
    "sidelobes of misfits": ("candidates.is_sidelobe_of", no_misfit_sidelobes),
    "showing in the data": ("visibility.rays.show_on_all_lines", always_shows),
    "sag between peaks": ("neighbors._has_valley_between", for_all(True)),
    "ring test": ("neighbors._is_off_any_ring", for_all(True)),
    "wings and tail": ("shapes.Shapes.is_flexible", False),
    "splitting": ("reshaping.is_distinct", for_all(False)),
}


def without(mechanism):
    name, stand_in = MECHANISMS[mechanism]
    target = f"skshape._old_detection.{name}"
    original = pkgutil.resolve_name(target)
    if not callable(stand_in):
        return patch(target, stand_in)
    return patch(target, lambda *args, **options: stand_in(original, *args, **options))


def start_of(job):
    """The first records, up to so many events or samples; the last may be cropped."""
    records, room = [], MOST_SAMPLES[job.records[0].data.ndim]
    for record in job.records[:MOST_RECORDS]:
        if record.data.size > room:
            part = record.until(max(record.data.shape) * room // record.data.size)
            record = replace(part, data=part.data[part.region], end=np.inf)
        records.append(record)
        room -= record.data.size
        if sum(len(r.true) for r in records) >= MOST_EVENTS or room < record.data.size:
            break
    return replace(job, records=records)


def outcome():
    """Each job's F1, and how many scenes hold."""
    work = jobs() if IS_FULL else map(start_of, jobs())
    f1 = np.array([job.f1(search(job)) for job in work])
    return f1, sum(judge(make, 4 if IS_FULL else 1).holds for make in SCENES.values())


def outcome_without(mechanism):
    with without(mechanism):
        return outcome()


def mechanisms():
    before, held_before = outcome()
    rows = []
    with ProcessPoolExecutor(2) as pool:
        outcomes = pool.map(outcome_without, MECHANISMS)
        for name, (f1, held) in zip(MECHANISMS, outcomes, strict=True):
            change = (f1 - before).round(3) + 0.0
            worst = f"{jobs()[change.argmin()].name} {change.min():+.3f}"
            mean = f"{(f1 - before).mean().round(3) + 0.0:+.3f}"
            rows.append([name, mean, worst if change.min() < 0 else "", held])
    text = (
        f"As it stands, on {'all the data' if IS_FULL else 'the subset'}, the mean F1 "
        f"is {before.mean():.3f} and {held_before} of {len(SCENES)} scenes hold.\n\n"
    )
    header = ["without", "mean F1", "worst job", "scenes"]
    publish("ablations.md", "mechanisms", text + table(header, rows))


if __name__ == "__main__":
    run_parts(mechanisms)
