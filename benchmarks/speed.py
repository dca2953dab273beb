"""Speed of the public calls, as ratios to a peer timed in the same run."""

import sys
from functools import partial

import cv2
import matplotlib.pyplot as plt
import numpy as np
import stumpy
from scipy.special import rel_entr
from skimage.feature import match_template
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from skshape import BayesTemplateTransformer, KLDivergenceTransformer, scan
from skshape.templates import gaussian

from common import ROOT, machine, publish, race, reference, table

DTYPES = ("float32", "float64", "uint16")
rng = np.random.default_rng(0)


def noise(shape, dtype="float32"):
    return rng.normal(1000, 30, shape).astype(dtype)


def opencv(data, template):
    rows = [np.atleast_2d(a).astype("f4", copy=False) for a in (data, template)]
    return cv2.matchTemplate(*rows, cv2.TM_CCOEFF_NORMED)


def plain_kl(stamps, template):
    p = template / template.sum()
    for stamp in stamps:
        q = stamp - stamp.min()
        rel_entr(p, q / q.sum() + 1e-12).sum()


def stamps():
    rows = []
    for dtype in DTYPES:
        X = noise((100_000, 21, 21), dtype)
        kl = KLDivergenceTransformer().fit(X)
        loop = partial(plain_kl, X[:10_000], kl.template_)
        ours, read, plain = race(partial(kl.transform, X), X.max, loop)
        rows.append(
            [
                dtype,
                f"{ours * 1e4:.0f}",
                f"{10 * plain / ours:.0f}x",
                f"{ours / read:.1f}x",
            ]
        )
    header = ["dtype", "ns a stamp", "speed over the plain loop", "time over `X.max()`"]
    publish("performance.md", "stamps", table(header, rows))


def best_matches(stamps, template):
    return [opencv(stamp, template).max() for stamp in stamps]


def million():
    X = np.tile(noise((100_000, 21, 21)), (10, 1, 1))
    bayes = BayesTemplateTransformer().fit(X)
    loop = partial(best_matches, X[:10_000], bayes.template_.astype("f4"))
    ours, read, peer = race(partial(bayes.transform, X), X.max, loop, rounds=2)
    header = ["work", "seconds", "speed over a loop of OpenCV", "time over `X.max()`"]
    row = [f"{ours:.1f}", f"{100 * peer / ours:.0f}x", f"{ours / read:.0f}x"]
    publish("performance.md", "million", table(header, [["a million stamps", *row]]))


def scans():
    cases = {
        "2 million samples, width 31": ((2_000_000,), gaussian(31, 31**0.5)),
        "2 million samples, width 150": ((2_000_000,), gaussian(150, 150**0.5)),
        "2048x2048, Gaussian 9x9": ((2048, 2048), gaussian((9, 9), 1.4)),
        "2048x2048, Gaussian 21x21": ((2048, 2048), gaussian((21, 21), 3)),
        "2048x2048, arbitrary 21x21": ((2048, 2048), rng.random((21, 21))),
        "128x256x256, Gaussian 9x9x9": ((128, 256, 256), gaussian((9, 9, 9), 1.4)),
    }
    tools = [*(f"skshape, {dtype}" for dtype in DTYPES), "OpenCV", "scikit-image"]
    tools += ["`stumpy.mass`", "plain loop"]
    costs = {}
    for name, (shape, template) in cases.items():
        data, small = noise(shape), template.astype("f4")
        calls = [partial(scan, data.astype(dtype), template) for dtype in DTYPES]
        calls += [partial(opencv, data, small)] if data.ndim < 3 else []
        cost = dict(zip(tools, race(*calls) / data.size, strict=False))
        image, patch = np.atleast_2d(data, small)
        cost["scikit-image"] = (
            race(partial(match_template, image, patch), rounds=2)[0] / data.size
        )
        if data.ndim == 1:
            mass = partial(stumpy.mass, template, data.astype(float))
            cost["`stumpy.mass`"] = race(mass, rounds=2)[0] / data.size
        corner = data[tuple(slice(2 * w) for w in template.shape)]
        positions = np.tile(template.shape, (200, 1))
        loop = partial(reference.scan, corner, template, positions)
        cost["plain loop"] = race(loop, rounds=1)[0] / len(positions)
        costs[name] = cost

    rows = []
    for name, cost in costs.items():
        peer = min(tools[3:], key=lambda tool, cost=cost: cost.get(tool, np.inf))
        cells = [
            f"{cost[tool] * 1e9:,.{int(cost[tool] < 1e-7)}f}" if tool in cost else ""
            for tool in tools
        ]
        ratio = cost[peer] / cost[tools[0]]
        rows.append(
            [name, *cells, f"{ratio:.1f}x {peer}" + " (which wins)" * int(ratio < 1)]
        )
    publish(
        "performance.md", "scans", table(["ns a sample", *tools, "float32 speed"], rows)
    )
    if "--write" in sys.argv:
        plot(costs, [tools[0], *tools[3:]])


def plot(costs, tools):
    _, ax = plt.subplots(figsize=(8, 3.6), layout="constrained")
    for tool, marker in zip(tools, "os^Dx", strict=True):
        values = [1e9 * cost.get(tool, np.nan) for cost in costs.values()]
        ax.plot(values, list(costs), marker, label=tool.strip("`"))
    ax.set(xscale="log", xlabel="nanoseconds a sample, one thread (less is better)")
    ax.invert_yaxis()
    ax.grid(alpha=0.3)
    ax.figure.legend(loc="outside upper center", ncols=len(tools), frameon=False)
    plt.savefig(ROOT / "docs" / "performance.png", dpi=110)


def hard_cases():
    signal, image = noise(2_000_000), noise((2048, 2048))
    line, spot = gaussian(150, 150**0.5), gaussian((21, 21), 3)
    pairs = {
        "width 5,000 over 150": ((signal, gaussian(5000, 600)), (signal, line)),
        "Gaussian 101x101 over 21x21": (
            (image, gaussian((101, 101), 12)),
            (image, spot),
        ),
        "arbitrary 101x101 over 21x21": (
            (image, rng.random((101, 101))),
            (image, rng.random((21, 21))),
        ),
    }
    rows = [[name, *slowdown(*pair)] for name, pair in pairs.items()]
    publish("performance.md", "wide", table(["time of `scan`", *DTYPES[:2]], rows))

    rows = []
    for name, data, template in [
        ("width 31", signal, gaussian(31, 31**0.5)),
        ("width 150", signal, line),
        ("Gaussian 21x21", image, spot),
        ("arbitrary 21x21", image, rng.random((21, 21))),
    ]:
        holed, spiked = data.copy(), data.copy()
        holed[rng.random(data.shape) < 0.01] = np.nan
        spiked.flat[::10_000] = 1e9
        drifting = data + 1000 * np.sin(np.arange(data.shape[-1]) / 300)
        cases = [(values, template) for values in (holed, spiked, drifting)]
        cases += [(data, template, rng.uniform(1, 3, data.shape))]
        rows.append([name, *(", ".join(slowdown(c, (data, template))) for c in cases)])
    header = ["time over clean", "1% missing", "spikes of 1e9", "drift", "`noise=`"]
    publish("performance.md", "hard", table(header, rows))


def slowdown(*cases):
    """Time of `scan` on one (data, template, noise) over another, in each float."""

    def call(dtype, data, template, bars=None):
        return partial(scan, data.astype(dtype), template, noise=bars)

    races = (race(*(call(dtype, *c) for c in cases), rounds=4) for dtype in DTYPES[:2])
    return [f"{hard / easy:.1f}x" for hard, easy in races]


def threads():
    signal, X = noise(20_000_000), noise((300_000, 21, 21))
    rows = []
    for name, call in {
        "`scan`, 20 million samples, width 150": lambda n: scan(
            signal, gaussian(150, 12), n_jobs=n
        ),
        "KL, 300,000 stamps": lambda n: KLDivergenceTransformer(n_jobs=n).fit_transform(
            X
        ),
        "Bayes, 30,000 stamps": lambda n: BayesTemplateTransformer(
            n_jobs=n
        ).fit_transform(X[:30_000]),
    }.items():
        one, two = race(partial(call, 1), partial(call, 2))
        rows.append([name, f"{one / two:.2f}x", np.array_equal(call(1), call(2))])
    publish(
        "performance.md",
        "threads",
        table(["work", "speed with `n_jobs=2`", "same scores"], rows),
    )


def one_stamp():
    rows, row = [], noise((1, 441))
    fitted = [
        t.fit(row)
        for t in (
            StandardScaler(),
            KLDivergenceTransformer(),
            BayesTemplateTransformer(),
        )
    ]
    calls = [lambda t=t: [t.transform(row) for _ in range(100)] for t in fitted]
    times = race(*calls, rounds=20) / 100
    for transformer, seconds in zip(fitted, times, strict=True):
        rows.append(
            [
                f"`{type(transformer).__name__}`",
                f"{seconds * 1e6:.0f}",
                f"{seconds / times[0]:.1f}x",
            ]
        )
    publish(
        "performance.md",
        "one stamp",
        table(["one row of 441", "us", "time over the first"], rows),
    )


def main():
    cv2.setNumThreads(1)
    publish(
        "performance.md",
        "machine",
        machine("opencv-python-headless", "scikit-image", "stumpy"),
    )
    with threadpool_limits(1):
        for part in (stamps, million, scans, hard_cases, threads, one_stamp):
            if part.__name__ in sys.argv or not set(sys.argv[1:]) - {"--write"}:
                part()


if __name__ == "__main__":
    main()
