"""General actions: derived with SymPy, and simulated with SciPy."""
