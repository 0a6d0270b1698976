"""The ledger pane."""
