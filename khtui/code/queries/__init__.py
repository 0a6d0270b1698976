"""The questions that the code graph answers."""
