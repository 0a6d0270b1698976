"""What several panes draw with."""
