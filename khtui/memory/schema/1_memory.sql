CREATE TABLE memory_events (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    point TEXT NOT NULL,
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    tool TEXT NOT NULL,
    subject TEXT NOT NULL,
    failed INTEGER NOT NULL,
    detail TEXT NOT NULL,
    -- Digests that are equal for the same failure, and for runs that took the same steps.
    failure TEXT,
    procedure TEXT
);
CREATE INDEX memory_events_by_session ON memory_events (session);
CREATE INDEX memory_failures ON memory_events (failure, session) WHERE failure IS NOT NULL;
CREATE INDEX memory_procedures ON memory_events (procedure, failed) WHERE procedure IS NOT NULL;

CREATE TRIGGER memory_events_keep_rows BEFORE DELETE ON memory_events
BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END;
CREATE TRIGGER memory_events_keep_values BEFORE UPDATE ON memory_events
BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END;

CREATE TABLE memory_reviews (time REAL NOT NULL, last_event INTEGER NOT NULL);

-- How much evidence each candidate had when it was last put in the inbox.
CREATE TABLE memory_proposed (key TEXT PRIMARY KEY, weight INTEGER NOT NULL);
