"""The search of one array in memory: its steps, in their order.

    data = background + sum of (amplitude x shape at a position and width) + noise

Each of the three terms is best estimated with the other two known, so they take turns.
"""

from skshape._old_detection.background import estimate_background
from skshape._old_detection.contrast import with_contrast
from skshape._old_detection.edges import find_edges
from skshape._old_detection.final_fit import final_fit
from skshape._old_detection.listing import with_verdicts
from skshape._old_detection.measurement import measure, without_peaks
from skshape._old_detection.noise import estimate_noise
from skshape._old_detection.progress import Progress
from skshape._old_detection.pursuit import pursue, with_doubtful
from skshape._old_detection.query import Query
from skshape._old_detection.rows import Measured
from skshape._old_detection.samples import Samples

MOST_ROUNDS = 8
"""Most searches settle in two or three. A crowd takes more, and gains little later."""


def search(query: Query, samples: Samples) -> Measured:
    """The rows for the peaks in `samples`."""
    edges = find_edges(samples, query.shapes)
    found, noise = Progress.start(samples), None
    for _ in range(MOST_ROUNDS):
        background = estimate_background(samples, query.shapes, edges, found.rest)
        noise = estimate_noise(query, samples, background, found, previous=noise)
        found = pursue(query, samples, background, noise, found)
        if found.is_settled and not noise.is_provisional:
            break
    assert noise is not None
    found = with_doubtful(query, samples, background, noise, found)
    if len(found.peaks):
        fit = final_fit(query, samples, background, noise, found)
        measured = measure(query, background, noise, with_verdicts(query, fit))
    else:
        measured = without_peaks(query, samples, background, noise)
    if not query.wants_contrast:
        return measured
    rows = with_contrast(query, samples, background, noise, measured.rows)
    return measured._replace(rows=rows)
