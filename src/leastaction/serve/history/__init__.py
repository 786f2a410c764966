"""The lasting history of a service: its requests, rows, answers and labels, in one SQLite file."""
