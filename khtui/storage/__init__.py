"""What khtui has stored: its size, and the removal of what is no longer needed."""
