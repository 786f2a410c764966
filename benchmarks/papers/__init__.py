"""The papers' own claims, measured again."""
