"""Ready-made tasks for the agent: a bug report, a commit message, reviewers' comments."""
