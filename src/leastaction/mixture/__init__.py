"""The default model: its features, its members, their blend and its intervals."""
