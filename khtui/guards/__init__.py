"""The guards, which read a patch and look for ways of hiding a problem instead of mending it.

A pattern that most patches never need is left as a string: compiling takes most of a run's time.
"""
