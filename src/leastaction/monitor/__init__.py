"""How a model is doing: its log of answers and labels, their scores, and the rules on those."""
