"""What a head notes of each row."""

from leastaction.mixture.history import HISTORY
from leastaction.native.state import Floats

# The last two are the starts of the history and of the members' predictions.
PREDICTION, SPREAD, AGE, NEWS, SPIKED, LATEST = range(6)
MEMBERS = LATEST + HISTORY

HeadRecord = tuple[Floats, Floats, float]  # a head's notes, the features and the time
