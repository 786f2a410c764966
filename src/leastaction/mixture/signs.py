"""An input's *signs*: three of a row's features, which say whether it can be trusted."""

# Its last trusted value, the variance of that value's error in the input's own, and its fault.
VALUE, DOUBT, FAULT, SIGNS = range(4)

# The faults. Three are those of a halt: FAR from the usual values, HELD where that is frozen too,
# and BACK on its last rows, which a model that has learned the halt answers.
SOUND, FAR, WILD, FROZEN, MISSING, HELD, BACK = range(7)
