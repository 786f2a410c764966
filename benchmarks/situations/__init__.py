"""Simulated plants in healthy situations and with faults, whose sizes are drawn at random."""
