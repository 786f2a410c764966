"""A real service and a real broker on this computer."""
