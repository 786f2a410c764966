"""A laboratory's table, which the service reads again and again."""
