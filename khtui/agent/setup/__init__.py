"""Checking an engine, and saving the person's choice of one."""
