"""The runner: it carries out the planner's steps with the real tools, and decides nothing."""
