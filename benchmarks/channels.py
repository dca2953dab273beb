"""Several channels at once: real markers and leads, and the time for each channel."""

import numpy as np

from skshape import TemplateDetector, detect
from skshape.metrics import match_positions

from common import publish, real_data, run_parts, table, timed


def f1(true, found, tolerance):
    pairs = zip(true, found, strict=True)
    hits = sum(len(match_positions(a, b, tolerance)[0]) for a, b in pairs)
    return f"{2 * hits / sum(map(len, [*true, *found])):.3f}"


def foci(channels):
    data = real_data("records/foci.npz")["foci"]
    images, labels = data["images"], data["foci"]
    X = np.where(images[..., 2:] > 0, images[..., channels], np.nan)
    y = [labels[labels[:, 0] == k, 1:] for k in range(len(X))]
    found, detector = list(y), TemplateDetector(1.5, tolerance=3, channel_axis=-1)
    for k in (0, 1):
        found[1 - k :: 2] = detector.fit(X[k::2], y[k::2]).predict(X[1 - k :: 2])
    return f1(y, found, 3)


def beats(channels):
    data, true, found = real_data("records/leads.npz")["leads"], [], []
    call = {"sign": "both", "min_distance": 100, "min_amplitude": "auto"}
    for k, leads in enumerate(data["signals"]):
        true.append(own := data["beats"][data["beats"][:, 0] == k, 1])
        at = detect(leads[:, channels], 5.5, channel_axis=1, **call)["position_0"]
        found.append(at[(at > own.min() - 75) & (at < own.max() + 75)])
    return f1(true, found, 37)


def real():
    rows = [
        ["foci of DNA damage, in two markers", foci([0]), foci([0, 1])],
        ["heartbeats, in twelve leads", beats([0]), beats(slice(None))],
    ]
    header = ["F1", "the first channel", "all"]
    publish("accuracy.md", "channels", table(header, rows))


def growth():
    rng, counts = np.random.default_rng(0), (1, 2, 4, 12)
    line = np.exp(-((np.arange(800) % 40 - 20) ** 2) / 4.5)
    times = []
    for count in counts:
        image = rng.normal(10 * np.outer(line, line), size=(count, 800, 800))
        runs = [timed(lambda x=image: detect(x, 1.5, channel_axis=0)) for _ in range(3)]
        times.append(min(seconds for _, seconds in runs))
    row = ["time over that of one", *(f"{t / times[0]:.1f}x" for t in times)]
    header = ["channels of 800x800, with 400 spots", *counts]
    publish("performance.md", "channels", table(header, [row]))


if __name__ == "__main__":
    run_parts(real, growth)
