"""Smooth signals in, trajectories out: the laws in continuous time."""
