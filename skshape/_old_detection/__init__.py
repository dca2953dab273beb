"""What is behind `detect` and `measure`. Start with `search.py`, or `placed.py`.

Words that these files share:

sigma       the user's rough width, in samples
width       a peak's own sigma. `log_width` is the logarithm of that over `sigma`
scale       a multiple of sigma that a filter is made for
window      the samples that a peak is fitted on; the user's `width` is its length
reach       half a window, or half a filter
kind        the number of a template; 0, unless the user gave a dict
amplitude   a peak's signed size by its fit
height      the same by a filter, whose width is fixed
wings, tail the form of the default Gaussian. Wings above 0 fall off slowly, and below 0
            make a flat top. A tail makes one side longer
rest        the data less the peaks
residual    the data less the peaks and the background
spread      a standard deviation; "errors" are standard errors
scatter     the error that a peak's own residuals imply, over the error from the noise
grain       second differences of the samples, which show the white noise alone
crowd       so many peaks that they pass for noise. A train is an evenly spaced crowd
edge        a lasting jump in the background. The data themselves have ends
candidate   an extreme of a filter's response that has not been fitted yet
doubtful    a candidate that only "auto" or a classifier may accept
helper      a fitted peak that only stands in for a tail, a wing or a hump; not listed
own         a true peak, as against a helper or a doubtful one
placed      at positions that the user gave to `measure`
baseline    the background, corrected once the peaks' footprints are known
footprint   the samples that belong to a peak, out to where it stops falling
share       a peak's part of the data above the baseline, within its footprint
foot        what lies between the baseline and the level that a peak was fitted on
"""
