"""Real streams with frequent labels, beside online learners."""
