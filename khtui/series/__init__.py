"""A series of patches: its queue and branch, posting it, and the replies to it."""
