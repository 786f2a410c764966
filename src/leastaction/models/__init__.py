"""The models that users hold: their checks, their conversions, and their interface upwards."""
