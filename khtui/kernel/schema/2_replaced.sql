-- What khtui kept of the files that it replaced or removed. The content is in khtui's objects.
CREATE TABLE replacements (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL,
    worktree TEXT NOT NULL,
    why TEXT NOT NULL
);
CREATE TABLE replaced_files (
    replacement INTEGER NOT NULL REFERENCES replacements ON DELETE CASCADE,
    path BLOB NOT NULL,  -- from the top of the tree, or a full path outside it
    mode INTEGER NOT NULL,
    blob TEXT NOT NULL,
    PRIMARY KEY (replacement, path)
);
CREATE INDEX replaced_files_by_path ON replaced_files (path);
