"""Slow, obvious twins of the library, written from the equations and sharing none of its code."""
