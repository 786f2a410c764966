"""What a head notes of each row."""

from leastaction.mixture.history import HISTORY
from leastaction.native.state import Floats

# WIDENED is the factor by which lost inputs, or an unknown device, have widened the spread. The
# last two are the starts of the history and of the members' predictions.
PREDICTION, SPREAD, AGE, NEWS, KIND, WIDENED, LATEST = range(7)
MEMBERS = LATEST + HISTORY

# The kinds of row: with a wild input, with a pulse or just after one, and with most inputs frozen.
PLAIN, SPIKE, PULSE, IDLE = 0.0, 1.0, 2.0, 3.0

HeadRecord = tuple[Floats, Floats, float]  # a head's notes, the features and the time
