"""The agent pane, and those that stand beside it."""
