"""The agent pane."""
