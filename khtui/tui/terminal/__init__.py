"""What the IDE asks of the terminal, beyond what Textual does."""
