"""The record of every attempt at a change, and the one verdict that stands for it."""
