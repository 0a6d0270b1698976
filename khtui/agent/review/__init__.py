"""A fresh agent's review of patches."""
