"""Accuracy and speed beside other learners, measured in one run. See docs/benchmarks.md."""
