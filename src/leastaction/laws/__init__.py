"""The laws of motion of the weights: one file a law, with its parameters, state and step."""
