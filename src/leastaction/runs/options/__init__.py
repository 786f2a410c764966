"""From the command's flags, or Python's keywords, to how a table is read and a model is built."""
