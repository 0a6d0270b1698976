"""Loading a skill, and the tools that only the shipped skills bring."""
