"""Plain records to model files and back. It knows no model class."""
