-- The semantic graph: nodes, relations and mappings as JSON. NULL marks what a person removed,
-- so that analysis does not propose it again.
CREATE TABLE graph_items (
    key TEXT PRIMARY KEY,
    json BLOB
);
CREATE TABLE graph_revision (revision INTEGER NOT NULL);
INSERT INTO graph_revision VALUES (0);

-- Edits made in a work tree's graph pane and not saved yet.
CREATE TABLE graph_draft (
    root TEXT NOT NULL,
    key TEXT NOT NULL,
    json BLOB NOT NULL,
    PRIMARY KEY (root, key)
);
