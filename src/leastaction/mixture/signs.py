"""An input's *signs*: three of a row's features, which say whether it can be trusted."""

# Its last trusted value, the variance of that value's error in the input's own, and its fault.
VALUE, DOUBT, FAULT, SIGNS = range(4)

# The faults. FAR is that of an input which is far from its usual values during a halt.
SOUND, FAR, WILD, FROZEN, MISSING = range(5)
