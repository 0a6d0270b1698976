"""What is kept about the whole tree: its files, their words and includes, and recent parses."""
