"""Choosing configurations and files, compiling them under Kbuild, and comparing with the base."""
