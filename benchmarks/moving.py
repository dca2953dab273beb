"""`detect_moving` on real frames, and its speed beside plain stacking."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from skshape import MovingDetector, detect_moving
from skshape._moving.plan import Plan
from skshape.datasets import inject_moving

from common import publish, real_data, run_parts, table, timed
from scenes import scattered

rng = np.random.default_rng(0)


def tally(rows, tracks, times):
    """The tracks that have a row within 4 pixels at both ends, and the other rows."""
    found = np.column_stack([rows[name] for name in rows.dtype.names[:4]])
    gaps, half = found[:, None] - tracks, np.ptp(times) / 2
    ends = [gaps[..., :2] + end * gaps[..., 2:] for end in (-half, half)]
    count = (np.linalg.norm(ends, axis=-1).max(axis=0) < 4).any(axis=0).sum()
    return f"{count} of {len(tracks)}, and {len(rows) - count} others"


def injected(frames, times, sigma, snr, noise, maps=None):
    places = 30 + scattered(rng, np.subtract(frames.shape[1:], 60), 60, 8)
    travels = rng.uniform(12, 30, len(places)) * np.exp(
        2j * np.pi * rng.random(len(places))
    )
    tracks = np.c_[places, travels.real / np.ptp(times), travels.imag / np.ptp(times)]
    height = snr * noise / np.sqrt(np.pi * sigma**2 * len(frames))
    return inject_moving(
        frames, tracks, height, times=times, sigma=sigma, maps=maps
    ), tracks


def accuracy():
    data = real_data("movers/*.npz")
    field, night = data["asteroids"], data["night"]
    cases = {
        "real asteroids, blind": (
            field["frames"],
            field["tracks"],
            field["hours"],
            1.3,
            25,
        )
    }
    steps = np.diff(night["frames"].astype("f4"), axis=0)
    noise, hours = steps[abs(steps) < 9].std() / np.sqrt(2), night["hours"]
    for snr in (8, 10):
        made = injected(night["frames"], hours, 1.05, snr, noise, night["maps"])
        cases[f"a raw night, S/N {snr}"] = *made, hours, 1.05, 32 / np.ptp(hours)
    for snr in (8, 3000):
        made = injected(rng.normal(size=(24, 400, 400)), hours, 1.5, snr, 1)
        cases[f"white noise, S/N {snr}"] = *made, hours, 1.5, 32 / np.ptp(hours)
    rows = []
    for name, (frames, tracks, times, sigma, speed) in cases.items():
        detector = MovingDetector(sigma, max_speed=speed, random_state=0)
        tables = (
            detect_moving(frames, sigma, times=times, max_speed=speed),
            detector.fit(frames, times=times).detect(frames, times=times),
        )
        rows.append([name, *(tally(each, tracks, times) for each in tables)])
    header = ["found", "`detect_moving`", "`MovingDetector`"]
    publish("accuracy.md", "moving", table(header, rows))


def plain_stacking(frames, plan):
    margin = int(abs(plan.travels).max() / 2) + 1
    padded = np.pad(frames, [(0, 0), (margin, margin), (margin, margin)])
    best = np.zeros_like(frames[0])
    for travel in plan.travels[::20]:
        total = np.zeros_like(best)
        corners = np.rint(plan.phases[:, None] * travel).astype(int) + margin
        for frame, (y, x) in zip(padded, corners, strict=True):
            total += frame[y : y + len(best), x : x + best.shape[1]]
        np.maximum(best, total, out=best)


def speed():
    detect_moving(rng.normal(size=(12, 64, 64)), 1.5)
    rows = []
    for count, side, travel in [(12, 768, 96), (64, 768, 96), (12, 4096, 31)]:
        frames = rng.standard_normal((count, side, side), "f4")
        times = np.linspace(0, 1, count)
        plan = Plan.make(times, (side, side), 1.5, travel, None)
        ours = timed(
            partial(detect_moving, frames, 1.5, times=times, max_speed=travel)
        )[1]
        plain = 20 * timed(partial(plain_stacking, frames, plan))[1]
        tracks = f"{len(plan.travels) * plan.size:.1e}"
        rows.append(
            [f"{count} of {side}x{side}", tracks, f"{ours:.1f}", f"{plain / ours:.0f}x"]
        )
    text = table(["frames", "tracks", "seconds", "speed over plain stacking"], rows)

    with tempfile.TemporaryDirectory() as folder:
        frames = np.memmap(Path(folder) / "frames", "f4", "w+", shape=(300, 1024, 1024))
        for frame in frames:
            rng.standard_normal(dtype="f4", out=frame)
        tracemalloc.start()
        seconds = timed(partial(detect_moving, frames, 1.5, max_speed=0.1))[1]
        most = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    text += (
        f"\n\n300 frames of 1024x1024 from a memory map of {frames.nbytes / 1e6:,.0f} "
        f"MB take {seconds:.0f} s and {most:.0f} MB."
    )
    publish("performance.md", "moving", text)


if __name__ == "__main__":
    run_parts(accuracy, speed)
