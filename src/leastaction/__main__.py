"""`python -m leastaction` is the `leastaction` command."""

from leastaction.cli.app import main

if __name__ == "__main__":
    main()
