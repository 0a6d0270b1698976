CREATE TABLE exclusions (pattern TEXT PRIMARY KEY);

CREATE TABLE requests (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    session TEXT,
    purpose TEXT NOT NULL,
    destination TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    -- The body, with each top-level list as {"parts": [digest, ...]}.
    outline BLOB NOT NULL
);
CREATE INDEX requests_by_session ON requests (session, id);

-- Requests repeat their history, so each message is kept once.
CREATE TABLE request_parts (digest TEXT PRIMARY KEY, json BLOB NOT NULL);
