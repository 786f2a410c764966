"""Bytes to cells: each format of file as rows of text, and the header among them."""
