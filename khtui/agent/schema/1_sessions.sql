CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    root TEXT NOT NULL,
    title TEXT NOT NULL,
    updated REAL NOT NULL
);
CREATE INDEX sessions_by_root ON sessions (root, updated);
