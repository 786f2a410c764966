"""A table of lab results, and how each finds its row."""
