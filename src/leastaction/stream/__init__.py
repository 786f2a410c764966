"""Rows in, predictions out: the clock, late labels, scaling, mixing, and the models users hold."""
