"""What a head notes of each row."""

from leastaction.mixture.history import HISTORY
from leastaction.native.state import Floats

# WIDENED is the part of the spread that is due to the row's inputs, or to an unknown device, as a
# factor. TAUGHT is how many labels the head had had. ADDED is what a device's offset and a ramp
# added to the prediction. The last two are the starts of the history and of the members' answers.
PREDICTION, SPREAD, AGE, NEWS, POSTERIOR, WIDENED, TAUGHT, ADDED, LATEST = range(9)
MEMBERS = LATEST + HISTORY

HeadRecord = tuple[Floats, Floats, float]  # a head's notes, the features and the time
