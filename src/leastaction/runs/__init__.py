"""The runner: rows and labels from a source, through a model or a fleet, to sinks."""
