"""The planner: which builds and boots a change needs, given the results so far."""
