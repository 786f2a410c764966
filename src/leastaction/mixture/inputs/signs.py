"""An input's features begin with its *signs*, which are what the check says of it on a row.

Two sets of lags follow: those of its *estimate*, which stands in for it while it has a fault, and
those of its values as they were read.
"""

(
    VALUE,  # as it was read, or NaN
    MEAN,  # of its usual behaviour, in the places in which moments have them
    DEVIATION,
    ERA,  # how often a new behaviour has become the usual one
    FAULT,
    WAY,  # in which its latest fault lay, for as long as the two sets of lags differ; or else 0
    LATEST,  # what that fault was
    SIZE,  # the furthest that this fault has been from the estimate, or the mean, in deviations
    DOUBT,  # the variance of the estimate's error, in the input's own
    LASTED,  # rows since its fault began, which may be before that showed
    SIGNS,
) = range(11)

# The faults: it has leapt far away, has left the inputs that it follows, is far rougher than ever,
# hardly moves, repeats one value, or has no value. From NOISY on, it shows no sign of life.
SOUND, LEAPT, ASTRAY, NOISY, STILL, FROZEN, MISSING = range(7)

WITHIN, ABOVE, BELOW, WAYS = range(1, 5)  # its usual values
ALIKE = 2.0  # two faults that lie the same way are alike if their sizes are within this factor
