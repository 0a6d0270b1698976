"""Reviews of patches: what the tools find, what a person adds, and the reply."""
