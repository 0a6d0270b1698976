"""A terminal IDE for agent sessions in a Linux kernel tree."""

__version__ = "0.6.0"
