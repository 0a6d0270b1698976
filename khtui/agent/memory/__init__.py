"""How agents use memory, and how their work is recorded in it."""
