"""What is said of a run or a saved model, as plain values, in words or as a page."""
