"""The models in memory, and what a request does to them."""
