"""Simulated plants and linear streams, whose truth is known."""
