"""HTTP: the routes, their guard, the metrics and the live page."""
