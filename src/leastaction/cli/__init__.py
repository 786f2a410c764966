"""The command: arguments in, messages out."""
