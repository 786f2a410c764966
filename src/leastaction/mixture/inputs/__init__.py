"""Raw inputs as features, and what shows that they cannot be trusted."""
