"""What a head blends: networks that move under a law, and fits to the labels."""
