"""The formulas, written as plainly as possible. Every fast path is tested on these."""

import itertools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import least_squares
from scipy.special import betaln, gammaln
from scipy.stats import t as student

LEAST_UNEXPLAINED = 2.0**-66


def kl_divergence(stamp, template, subtract_min=True):
    stamp = np.array(stamp, dtype=float)
    present = np.isfinite(stamp)
    stamp[~present] = np.median(stamp[present]) if present.any() else 0
    if subtract_min:
        stamp -= stamp.min()
    if not stamp.any():
        stamp += 1
    p = template / np.sum(template)
    q = stamp / stamp.sum() + 1e-12
    return max(np.sum(p[p > 0] * np.log(p[p > 0] / q[p > 0])), 0)


def log_bayes_of_r(r, dof, sign="positive", unexplained=None):
    """`unexplained` is 1 - r^2, for callers that know it better than r tells it."""
    unexplained = 1 - r**2 if unexplained is None else unexplained
    unexplained = max(unexplained, LEAST_UNEXPLAINED)
    r = -r if sign == "negative" else r
    t = r * math.sqrt(dof / unexplained)
    tail = 0.5 if sign == "both" else student.cdf(t, dof)
    if tail < 1e-250:  # T underflows; the whole product is this series
        n = np.arange(5000)
        terms = np.cumprod((dof + n) / (dof / 2 + 1 + n) * (1 + r) / 2)
        return math.log((1 + terms.sum()) / dof)
    return betaln(0.5, dof / 2) - dof / 2 * math.log(unexplained) + math.log(tail)


def log_bayes_factor(
    window, template, sign="positive", background=0, amplitude_range=None, noise=1.0
):
    window, template = np.asarray(window, float), np.asarray(template, float)
    noise = np.broadcast_to(np.asarray(noise, float), window.shape)
    present = np.isfinite(window) & np.isfinite(noise)
    axes = np.indices(window.shape)[:, present]
    terms = [
        np.prod(
            [(u - u.mean()) ** n for u, n in zip(axes, powers, strict=True)], axis=0
        )
        for powers in itertools.product(range(background + 1), repeat=window.ndim)
        if sum(powers) <= background and present.any()
    ]
    dof = present.sum() - len(terms) - 1
    if dof < 1:
        return np.nan
    x, y = (_residual(v[present], terms, noise[present]) for v in (template, window))
    if not x.any():
        return np.nan
    if not y.any():
        return min(0, log_bayes_of_r(0, dof, sign))

    r = x @ y / math.sqrt((x @ x) * (y @ y))
    rest = y - x * (x @ y) / (x @ x)
    score = log_bayes_of_r(r, dof, sign, rest @ rest / (y @ y))
    if amplitude_range is not None:
        score += math.log((y @ y) / (x @ x)) / 2 - math.log(amplitude_range)
    return score


def _residual(values, terms, noise):
    """What weighted least squares leaves of `values`, in each sample's noise."""
    noise = noise / noise.min()
    values = (values - values[noise.argmin()]) / noise
    design = np.transpose(terms / noise)
    rest = values - design @ np.linalg.lstsq(design, values, rcond=1e-10)[0]
    return rest * (np.linalg.norm(rest) > 1e-12 * np.linalg.norm(values))


def log_evidence_flat(window):
    y = np.asarray(window, float)[np.isfinite(window)]
    n, m = len(y), (len(y) - 2) / 2
    return gammaln(m + 0.5) - (m + 0.5) * np.log(np.pi * y.var()) - n / 2 * np.log(n)


def scan(data, template, positions=None, noise=1.0, **options):
    """The whole map, or its values at the given index tuples."""
    shape = np.shape(template)
    padding = [(w // 2, (w - 1) // 2) for w in shape]
    windows, noise = (
        sliding_window_view(np.pad(values, padding, constant_values=np.nan), shape)
        for values in np.broadcast_arrays(np.asarray(data, float), np.float64(noise))
    )
    chosen = np.ndindex(np.shape(data)) if positions is None else positions
    scores = [
        log_bayes_factor(windows[i], template, noise=noise[i], **options)
        for i in map(tuple, chosen)
    ]
    return np.reshape(scores, np.shape(data) if positions is None else -1)


def stamp_noise(stamp):
    """The mean of the middle half of a 2-D stamp's mixed differences, as a sigma."""
    rough = np.sort(abs(np.diff(np.diff(stamp, axis=0), axis=1)).ravel() / 2)
    cells = np.lib.stride_tricks.sliding_window_view(stamp, (2, 2))
    rough = rough[np.sum(np.ptp(cells, axis=(2, 3)) == 0) :]
    rough = rough[np.isfinite(rough)]
    return rough[len(rough) // 4 : len(rough) - len(rough) // 4].mean() / 0.693


def stamp_context(stamp, center):
    """The features of a whole 2-D stamp at sigma 1.4, given its central part."""
    x = (stamp - np.nanmedian(center)) / stamp_noise(center) / 2
    image = np.sign(x) * np.interp(1 + abs(x), 2.0 ** np.arange(21), np.arange(21))
    smooth = np.lib.stride_tricks.sliding_window_view(image, (3, 3)).mean(axis=(2, 3))
    radius = np.hypot(*(np.indices(x.shape).T - np.array(x.shape) // 2).T)[1:-1, 1:-1]
    ties = np.sum(2 * abs(np.diff(x.ravel())) < 0.04) / x.size
    columns = {"whole_flat": np.sqrt(max(ties - 0.06, 0))}
    for k, (near, far) in enumerate([(0, 3), (3, 7), (7, 14), (14, np.inf)]):
        zone = smooth[(near <= radius) & (radius < far)]
        columns[f"zone_{k}_highest"] = zone.max()
        columns[f"zone_{k}_lowest"] = -zone.min()
        columns[f"zone_{k}_mean"] = zone.mean()
        columns[f"zone_{k}_spread"] = np.log(zone.std() + 0.05)
    for axis in (0, 1):
        columns[f"line_{axis}_highest"] = image.mean(axis=1 - axis).max()
        columns[f"line_{axis}_lowest"] = -image.mean(axis=1 - axis).min()
    return columns


def peak(axes, center, widths, wings=0.0, tail=0.0):
    """A Gaussian of height 1 with wings and a tail, on the grid of these axes."""
    u = (np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) - center) / widths
    stretch = np.maximum(1 + tail * u[..., -1], 1e-9)
    squared = np.sum(u[..., :-1] ** 2, axis=-1) + u[..., -1] ** 2 / stretch
    half, power = 2 * math.log(2), 1 - wings
    return np.exp(-half / 2 * ((1 + squared / half) ** power - 1) / (2**power - 1))


def generalised_least_squares(data, model, start, terms, covariance, precision):
    """The parameters of `model` on a background of `terms`, their covariance, chi^2.

    Each has a normal prior about 0, of this `precision`.
    """
    whiten, n = np.linalg.inv(np.linalg.cholesky(covariance)), len(start)

    def residuals(x):
        left = data - model(x[:n]) - x[n:] @ terms
        return np.r_[whiten @ left, np.sqrt(precision) * x[:n]]

    fit = least_squares(residuals, np.r_[start, np.zeros(len(terms))], "3-point")
    return fit.x[:n], np.linalg.inv(fit.jac.T @ fit.jac)[:n, :n], 2 * fit.cost


def stretch_covariance(white, decay, kick, start):
    """The covariance of white noise plus an autoregression that starts with `start`."""
    n = len(white)
    response = np.zeros((n, n))
    for t in range(n):
        for source in range(t + 1):
            response[t, source] = np.prod(decay[source + 1 : t + 1])
    return np.diag(white) + response @ np.diag(np.r_[start, kick[1:]]) @ response.T


def stretch_evidence(values, times, covariance, typical, prior_width, prior_dof):
    """ln evidence of the better of a level and a line, in noise of unknown scale."""
    n, precision = len(values), np.linalg.inv(covariance)
    rise = (times - times[0]) / (times[-1] - times[0] or 1)
    prior_squares, options = prior_dof * typical, []
    for terms in [np.ones((1, n)), np.array([np.ones(n), rise])][: 1 + (n > 2)]:
        gram = terms @ precision @ terms.T
        left = values - np.linalg.solve(gram, terms @ precision @ values) @ terms
        narrowing = np.linalg.cholesky(gram).diagonal() ** 2 * prior_width**2 * typical
        free = n - len(terms)
        options.append(
            gammaln((free + prior_dof) / 2)
            - gammaln(prior_dof / 2)
            - free / 2 * math.log(math.pi)
            + prior_dof / 2 * math.log(prior_squares)
            - (free + prior_dof) / 2 * math.log(prior_squares + left @ precision @ left)
            - np.linalg.slogdet(covariance)[1] / 2
            - np.log1p(narrowing).sum() / 2
        )
    return max(options)


def best_partition(n, evidence, penalty):
    """The bounds of the best of all partitions, by `evidence(start, stop)`."""
    partitions = [
        (0, *cuts, n)
        for count in range(n)
        for cuts in itertools.combinations(range(1, n), count)
    ]
    return max(
        partitions,
        key=lambda bounds: sum(
            evidence(*span) - penalty for span in itertools.pairwise(bounds)
        ),
    )


def shares(values, centers, widths, amplitudes, radii):
    """Each sample goes to the peaks that reach it, as |a w|^1.5 / (1 + r^2 / 4)^2."""
    points = np.argwhere(np.ones(values.shape))
    squared = (((points[:, None] - centers) / widths) ** 2).sum(axis=2)
    sizes = abs(amplitudes * widths[:, -1]) ** 1.5
    claims = np.where(squared < radii**2, sizes / (1 + squared / 4) ** 2, 0)
    is_claimed = claims.any(axis=1)
    parts = claims[is_claimed] / claims[is_claimed].sum(axis=1, keepdims=True)
    return values.ravel()[is_claimed] @ parts


def clipped_spread(values):
    """The standard deviation of the Gaussian about 0 that has as much within 3."""
    spread = values.std()
    for _ in range(20):
        spread = math.sqrt(np.mean(values[abs(values) < 3 * spread] ** 2) / 0.97334)
    return spread


def whittaker(values, weights, length, order):
    """The z with the least sum of w (y - z)^2 + length^(2 order) (diff of z)^2."""
    differences = np.diff(np.eye(len(values)), order, axis=0)
    system = np.diag(weights) + length ** (2 * order) * differences.T @ differences
    return np.linalg.solve(system, weights * values)
