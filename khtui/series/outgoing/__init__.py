"""Writing a series as mail. khtui never sends it."""
