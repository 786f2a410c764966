"""What a call gives a model, checked and turned into floats: rows, labels, times and terms."""
