"""The graph, its activations and potentials, and the compiled passes over it."""
