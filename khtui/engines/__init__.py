"""Clients for model providers, behind one small protocol."""
