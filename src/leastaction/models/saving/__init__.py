"""The parts of a model as the plain records that `archive.schema` declares, and back."""
