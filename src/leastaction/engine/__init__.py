"""The clock, the ledger of labels and the one row loop."""
