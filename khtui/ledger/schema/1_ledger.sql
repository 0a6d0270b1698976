CREATE TABLE ledger (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    kind TEXT NOT NULL,
    verdict TEXT NOT NULL,
    title TEXT NOT NULL,
    session TEXT,
    series TEXT,
    base TEXT NOT NULL,
    tree TEXT NOT NULL,
    files TEXT NOT NULL,
    marks TEXT NOT NULL
);
CREATE INDEX ledger_by_session ON ledger (session, id);
CREATE INDEX ledger_by_series ON ledger (series, id);
CREATE INDEX ledger_by_kind ON ledger (kind, id);
CREATE INDEX ledger_by_tree ON ledger (tree, id);

-- Diffs and reports are large, and apart so that listing never reads them.
CREATE TABLE ledger_evidence (
    id INTEGER PRIMARY KEY REFERENCES ledger,
    json BLOB NOT NULL
);

CREATE TRIGGER ledger_keeps_rows BEFORE DELETE ON ledger
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER ledger_keeps_values BEFORE UPDATE ON ledger
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER evidence_keeps_rows BEFORE DELETE ON ledger_evidence
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER evidence_keeps_values BEFORE UPDATE ON ledger_evidence
BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
