"""The search for steps, which has its own model: levels, trends and coloured noise.

Start with `search.py`. Words that these files share:

trace       one signal, without its missing samples and its spikes, and with the model
            of its noise
colour      how that noise is correlated from sample to sample
whitened    filtered so that the noise is independent and has one variance
stretch     a run of samples that one level or one straight line fits
span        the indices (start, stop) of a run of samples
plateau     a stretch where the signal rests: long enough, and no part of an edge
edge        the change from one plateau to the next. A sharp one, or jump, is complete
            between two samples; a gradual one takes several
transition  two plateaus and the samples between them: all that an edge is fitted to
step        an edge that is significant, and too abrupt to be a trend
ledge       a short, false plateau that noise makes part way up a gradual edge
trend       what the level does besides a step: it may slope, turn or curve
cost        a fit's chi-square, plus a penalty for the terms of its trend
"""

from skshape._detection.steps.search import find_steps

__all__ = ["find_steps"]
