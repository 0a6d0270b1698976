"""Finding the commit that made a reproducer or a trial fail."""
