-- Where the worktree was laid out, which outlasts a renamed repository. It is empty while the
-- worktree is being made, and NULL for one that 0.2.0 made.
ALTER TABLE pooled_worktrees ADD COLUMN folder BLOB;
