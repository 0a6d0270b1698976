"""What the agent changed in the tree, kept apart from what the person changed."""
