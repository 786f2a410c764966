"""What is kept of a run for its report, in bounded memory. Nothing here draws."""
