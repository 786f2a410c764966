"""A run's model file: what it holds, who may write it, and when it is saved."""
