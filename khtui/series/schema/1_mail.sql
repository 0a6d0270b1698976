CREATE TABLE reports (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    json BLOB NOT NULL
);
CREATE INDEX reports_by_session ON reports (session);

-- Every export is kept, since any of them may be the one that was sent.
CREATE TABLE postings (
    id INTEGER PRIMARY KEY,
    series TEXT NOT NULL,
    json BLOB NOT NULL
);

CREATE TABLE replies (
    series TEXT NOT NULL,
    message_id TEXT NOT NULL,
    json BLOB NOT NULL,
    PRIMARY KEY (series, message_id)
);
