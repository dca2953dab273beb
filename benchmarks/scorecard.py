"""F1 on labelled jobs: with no labels, with a few and with all, beside two peers."""

import json
import warnings
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.signal import find_peaks
from scipy.spatial import KDTree
from skimage.feature import blob_log

from skshape import TemplateDetector, detect
from skshape.metrics import match_positions

from common import publish, real_data, run_parts, table
from scenes import positions

LABEL_COUNTS = 10, 30, 100


@dataclass(frozen=True)
class Record:
    data: np.ndarray
    true: np.ndarray
    unscored: np.ndarray  # places near which a detection is not false
    end: float = np.inf  # of the labelled part, on the longest axis

    @property
    def axis(self):
        return int(np.argmax(self.data.shape))

    @property
    def region(self):
        end = min(self.end, self.data.shape[self.axis])
        return (*[slice(None)] * self.axis, slice(int(end)))

    def is_labelled(self, at):
        return at[:, self.axis] < self.end - 0.5

    def until(self, end):
        """The record as if its labelling had stopped there."""
        part = replace(self, end=end)
        return replace(part, true=self.true[part.is_labelled(self.true)])


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    records: list
    call: dict  # the arguments of `detect`
    sigma: np.ndarray  # for the peers
    tolerance: float

    @classmethod
    def load(cls, name, arrays):
        records = []
        while f"x{len(records)}" in arrays:
            x, y, unscored = (
                arrays.get(f"{key}{len(records)}") for key in ("x", "y", "unscored")
            )
            records.append(Record(x, y, y[:0] if unscored is None else unscored))
        call = json.loads(arrays["call"].item())
        if "template" in arrays:
            call["template"] = arrays["template"]
        return cls(name, records, call, arrays["sigma"], float(arrays["tolerance"]))

    @property
    def n_labels(self):
        return sum(len(record.true) for record in self.records)

    def first(self, count):
        """The job of someone who labelled from the start, and stopped at `count`."""
        records = []
        for record in self.records:
            along = np.sort(record.true[:, record.axis])
            if count < len(along):
                record = record.until(np.ceil(along[count - 1 : count + 1].mean()))
            records.append(record)
            count -= len(along)
            if count <= 0:
                break
        return replace(self, records=records)

    def scattered(self, count):
        """The job of someone who clicked `count` events anywhere, with no region."""
        is_clicked = np.random.default_rng(0).permutation(self.n_labels) < count
        ends = np.cumsum([len(record.true) for record in self.records])
        records = [
            replace(record, true=record.true[mask])
            for record, mask in zip(
                self.records, np.split(is_clicked, ends), strict=False
            )
        ]
        return replace(self, records=[record for record in records if len(record.true)])

    def folds(self, count, choose=first):
        """For each half of the records: some of its labels, and the other's indices."""
        for half in (0, 1):
            train = choose(replace(self, records=self.records[half::2]), count)
            yield train, range(1 - half, len(self.records), 2)

    def tally(self, found):
        """The true and the false among the positions found in each record."""
        hits = false = 0
        for k, record in enumerate(self.records):
            matched = match_positions(record.true, found[k], self.tolerance)[1]
            rest = np.delete(found[k], matched, axis=0)
            rest = rest[record.is_labelled(rest)]
            hits += len(matched)
            false += np.sum(KDTree(record.unscored).query(rest)[0] > self.tolerance)
        return hits, false

    def f1(self, found):
        hits, false = self.tally(found)
        return 2 * hits / (self.n_labels + hits + false)


@cache
def jobs():
    return [Job.load(*item) for item in real_data("jobs/*.npz").items()]


def search(job):
    return [positions(detect(record.data, **job.call)) for record in job.records]


@cache
def untrained(job):
    """F1 of `detect`."""
    return job.f1(search(job))


def learned(job, count=np.inf):
    """Held-out F1 of `TemplateDetector`, and its candidates' recall."""
    return _learned(job, count if count < most_labels(job) else np.inf)


def most_labels(job):
    return max(train.n_labels for train, _ in job.folds(np.inf))


@cache
def _learned(job, count, choose=Job.first):
    rules = "min_amplitude", "false_alarms"  # which the labels replace
    settings = {key: value for key, value in job.call.items() if key not in rules}
    found, proposed = {}, {}
    for train, held_out in job.folds(count, choose):
        X, y, region = zip(
            *((r.data, r.true, r.region) for r in train.records), strict=True
        )
        model = TemplateDetector(**settings, tolerance=job.tolerance)
        model.fit(X, y, region=region)
        default, model.threshold = model.threshold, 0
        for k in held_out:
            rows = model.detect(job.records[k].data)
            proposed[k] = positions(rows)
            found[k] = proposed[k][rows["probability"] >= default]
    return job.f1(found), job.tally(proposed)[0] / job.n_labels


def upright(values, job):
    """The values, with the job's events pointing up."""
    sign = job.call.get("sign")
    return abs(values) if sign == "both" else -values if sign == "negative" else values


def is_edge(job):
    """Whether an event's position is its onset, and not its top."""
    template = job.call.get("template", [1])
    if isinstance(template, str):
        return template == "step"
    return template[len(template) // 2] == 0


@cache
def laplacian_maxima(job, k):
    """Positions and heights; for an onset, the slope stands in for the Laplacian."""
    x = job.records[k].data.astype(float)
    x -= np.median(x)
    if is_edge(job):
        response = ndimage.gaussian_filter1d(x / x.std(), float(job.sigma), order=1)
    else:
        response = -ndimage.gaussian_laplace(x, job.sigma, truncate=6)
    response = upright(response, job)
    apart = job.call.get("min_distance", job.sigma if x.ndim == 1 else 1)
    is_top = response == ndimage.maximum_filter(response, 2 * int(apart) + 1)
    is_top &= response > 0
    return np.argwhere(is_top), response[is_top]


def tuned(job, count=np.inf):
    """Held-out F1 of the Laplacian, at the threshold that is best on the labels."""

    def above(level, indices):
        maxima = (laplacian_maxima(job, k) for k in indices)
        return [at[heights >= level] for at, heights in maxima]

    found = {}
    for half, (train, held_out) in enumerate(job.folds(count)):
        seen, heights = range(half, 2 * len(train.records), 2), []
        for k, record in zip(seen, train.records, strict=True):
            at, height = laplacian_maxima(job, k)
            heights.extend(height[record.is_labelled(at)])
        highest = np.sort(heights)[::-1][: 4 * train.n_labels]
        levels = highest[:: len(highest) // 60 + 1]
        best = levels[np.argmax([train.f1(above(level, seen)) for level in levels])]
        found.update(zip(held_out, above(best, held_out), strict=True))
    return job.f1(found)


def white_noise(signal):
    """The noise level of a signal, from the median step between its samples."""
    return 1.4826 * np.median(abs(np.diff(signal))) / 2**0.5


def library(job):
    """F1 of `find_peaks` in signals and of `blob_log` elsewhere, with nothing tuned."""
    found = []
    for x in (record.data.astype(float) for record in job.records):
        if x.ndim > 1:
            sigma = job.sigma.tolist()
            at = blob_log((x - x.min()) / np.ptp(x), sigma, sigma, 1)[:, : x.ndim]
        else:
            least, apart = 8 * white_noise(x), job.call.get("min_distance")
            is_step = isinstance(job.call.get("template"), str)
            x = upright(np.diff(x) if is_step else x - np.median(x), job)
            at = find_peaks(x, distance=apart, prominence=least)[0][:, None]
        found.append(at)
    return job.f1(found)


def with_mean(figures):
    """Each job's name and figures, and then their mean."""
    names = [job.name for job in jobs()]
    return zip([*names, "mean"], [*figures, np.mean(figures, axis=0)], strict=True)


def scores():
    figures = [
        [untrained(job), *learned(job), tuned(job), library(job)] for job in jobs()
    ]
    rows = [[name, *(f"{v:.3f}" for v in row)] for name, row in with_mean(figures)]
    ours = ["`detect`", "`TemplateDetector`", "recall of its candidates"]
    header = ["F1", *ours, "tuned Laplacian", "`find_peaks` or `blob_log`"]
    publish("accuracy.md", "scorecard", table(header, rows))


def labels():
    counts, figures = [*LABEL_COUNTS, np.inf], []
    for job in jobs():
        scattered = _learned(job, LABEL_COUNTS[0], Job.scattered)[0]
        ours = [untrained(job), scattered, *(learned(job, n)[0] for n in counts)]
        figures.append([*ours, *(tuned(job, count) for count in counts)])
    means = [f"{mean:.3f}" for mean in np.mean(figures, axis=0)]
    rows = [
        ["`TemplateDetector`", *means[: -len(counts)]],
        ["tuned Laplacian", "", "", *means[-len(counts) :]],
    ]
    scattered = f"{LABEL_COUNTS[0]}, scattered"
    header = ["mean F1 by labels", "none", scattered, *LABEL_COUNTS, "all"]
    publish("accuracy.md", "labels", table(header, rows))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The true positions look like a sample")
    run_parts(scores, labels)
