"""Bringing a fix to an older branch."""
