"""Migrations: each turns the records of one format version into those of the next.

They describe both versions as they were, so none of them may call the present code.
"""
