"""Cells to values: numbers, times, categories and classes."""
