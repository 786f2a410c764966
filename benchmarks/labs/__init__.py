"""Real streams with rare labels, beside a practitioner's pipelines."""
