"""What each constant and each mechanism of the search is worth.

By default on the start of each job and one draw of each scene; --full takes all.
"""

import inspect
import pkgutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np

from skshape._detection import constants as chosen

from common import publish, run_parts, table
from scenes import SCENES, judge
from scorecard import jobs, search

IS_FULL = "--full" in sys.argv
MOST_RECORDS, MOST_EVENTS = 2, 30
MOST_SAMPLES = {1: 15_000, 2: 512**2, 3: 100_000}  # by axes
ONLY_FOR_LABELS = {"FEW_LABELS"}


def flat_spectrum(measure, *args):
    spectrum = measure(*args)
    return replace(spectrum, power=spectrum(np.ones_like(spectrum.power)))


def even_level(measure, *args):
    level = measure(*args)
    return replace(level, grid=np.full_like(level.grid, np.median(level.grid)))


def always(answer):
    return lambda _, fitter, greater, lesser: np.full(len(lesser), answer)


# What is patched in skshape._detection, and with what. A function is handed the
# original before its arguments.
MECHANISMS = {
    "mask": ("samples.find_missing", lambda _, values: ~np.isfinite(values)),
    "whitening": ("spectrum.Spectrum.measure", flat_spectrum),
    "crowd cap": ("spectrum.Spectrum.is_crowd", False),
    "local level": ("level.Level.measure", even_level),
    "sandwich factor": ("measurement.sandwich_factor", lambda _, x: np.ones_like(x)),
    "sidelobe test": ("candidates.without_sidelobes", lambda _, new, *rest: new),
    "bump test": ("prominence._is_bump", always(True)),
    "wings and tail": ("shapes.Shapes.is_flexible", False),
    "splitting": ("pursuit.is_distinct", always(False)),
}


def without(mechanism):
    name, stand_in = MECHANISMS[mechanism]
    target = f"skshape._detection.{name}"
    original = pkgutil.resolve_name(target)
    if callable(stand_in):
        return patch(target, lambda *args: stand_in(original, *args))
    return patch(target, stand_in)


def times(value, factor):
    if isinstance(value, dict):
        return {key: times(each, factor) for key, each in value.items()}
    return type(value)(value * factor)


def scaled(name, factor):
    return patch.object(chosen, name, times(getattr(chosen, name), factor))


def model_constants():
    """The names of those that `detect` uses, less the bounds on the work."""
    source = inspect.getsource(chosen)
    model = source[: source.index("# Bounds on the work")]
    names = [name for name in vars(chosen) if f"\n{name} = " in model]
    return [name for name in names if name not in ONLY_FOR_LABELS]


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


baseline = cache(outcome)


def outcome_of(variant):
    change, *args = variant
    with change(*args):
        return outcome()


def effects(variants):
    """For each: the change in mean F1, the worst in a job, and the scenes that hold."""
    before = baseline()[0]
    with ProcessPoolExecutor(2) as pool:
        for f1, held in pool.map(outcome_of, variants):
            change = (f1 - before).round(3) + 0.0
            worst = f"{jobs()[change.argmin()].name} {change.min():+.3f}"
            mean = f"{(f1 - before).mean().round(3) + 0.0:+.3f}"
            yield [mean, worst if change.min() < 0 else "", held]


def report(name, header, rows):
    f1, held = baseline()
    text = (
        f"As it stands, on {'all the data' if IS_FULL else 'the subset'}, the mean F1 "
        f"is {f1.mean():.3f} and {held} of {len(SCENES)} scenes hold.\n\n"
    )
    publish("accuracy.md", name, text + table(header, rows))


def mechanisms():
    results = effects([(without, name) for name in MECHANISMS])
    rows = [[name, *cells] for name, cells in zip(MECHANISMS, results, strict=True)]
    report("mechanisms", ["without", "mean F1", "worst job", "scenes"], rows)


def constants():
    names = model_constants()
    results = [*effects([(scaled, name, k) for name in names for k in (0.5, 2)])]
    rows = [
        [f"`{name}`", *halved, *doubled]
        for name, halved, doubled in zip(
            names, results[::2], results[1::2], strict=True
        )
    ]
    rest = ["worst job", "scenes"]
    header = ["constant", "halved: mean F1", *rest, "doubled: mean F1", *rest]
    report("constants", header, rows)


if __name__ == "__main__":
    run_parts(mechanisms, constants)
