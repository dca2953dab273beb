"""The search of one array in memory: the steps, in their order."""

from numpy.typing import NDArray

from skshape._detection.fit import Fitter
from skshape._detection.measurement import final_fit, measure, no_rows
from skshape._detection.noise import as_measured, estimate_noise
from skshape._detection.pursuit import Progress, add_doubtful, pursue
from skshape._detection.query import Query
from skshape._detection.samples import Samples
from skshape._detection.screening import listed

MOST_ROUNDS = 8
"""Most searches settle in two or three. A crowd takes more, and gains little later."""


def search(query: Query, samples: Samples, locations: NDArray | None = None) -> NDArray:
    """The rows for `samples`; a signal's may lie at uneven `locations`."""
    residual, noise = samples.values.copy(), None
    found = Progress.start(residual.ndim)
    for _ in range(MOST_ROUNDS):
        noise = estimate_noise(
            query, samples, residual, found.changes, len(found.peaks), noise
        )
        fitter = Fitter.make(query, samples, residual, locations, noise)
        found = pursue(query, fitter, noise, found)
        if found.is_settled and not noise.is_provisional:
            break
    assert noise is not None
    peaks = add_doubtful(query, fitter, noise, found.peaks)
    if not len(peaks):
        return no_rows(residual.ndim)
    noise = as_measured(query, samples, noise)
    fitter = Fitter.make(query, samples, residual, locations, noise)
    fit = final_fit(fitter, peaks)
    return measure(fitter, fit, *listed(query, fitter, fit), query.sign, query.leniency)
