"""Finding secrets in a text, and marking what was left out of it."""
