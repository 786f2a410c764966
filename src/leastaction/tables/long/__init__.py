"""Long tables, which have a line for each tag and time, as tables with a column for each tag."""
