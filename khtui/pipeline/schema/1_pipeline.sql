CREATE TABLE pipelines (
    id TEXT PRIMARY KEY,
    root TEXT NOT NULL,
    definition BLOB NOT NULL,
    state TEXT NOT NULL
);

CREATE TABLE pipeline_sessions (
    pipeline TEXT NOT NULL REFERENCES pipelines ON DELETE CASCADE,
    role TEXT NOT NULL,
    session TEXT NOT NULL,
    PRIMARY KEY (pipeline, role)
);

-- One row for each visit of a task to a role. `task` is the id of its first row.
CREATE TABLE board (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    pipeline TEXT NOT NULL REFERENCES pipelines ON DELETE CASCADE,
    task INTEGER,
    role TEXT NOT NULL,
    state TEXT NOT NULL,
    json BLOB NOT NULL
);
CREATE INDEX board_by_state ON board (pipeline, state, role, id);
CREATE INDEX board_by_pipeline ON board (pipeline, id);
CREATE INDEX board_by_task ON board (task, id);

CREATE TABLE pipeline_alerts (
    id INTEGER PRIMARY KEY,
    pipeline TEXT NOT NULL REFERENCES pipelines ON DELETE CASCADE,
    time REAL NOT NULL,
    text TEXT NOT NULL
);

-- `visit` is the board row that may write there now; `task` is whose files it last held.
CREATE TABLE pooled_worktrees (slot INTEGER PRIMARY KEY, task INTEGER, visit INTEGER);
