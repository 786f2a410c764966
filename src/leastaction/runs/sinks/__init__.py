"""Where a runner's answers go: to scores, counts, a model's health and the predictions file."""
