"""The Green law over a whole record, where each row has labels on both sides of it."""
