-- These hold `Location.name`, which a move keeps. `worktree_key` converts the paths of schema 1.
ALTER TABLE sessions RENAME COLUMN root TO worktree;
ALTER TABLE graph_draft RENAME COLUMN root TO worktree;
