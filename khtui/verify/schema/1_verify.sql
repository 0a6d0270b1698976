-- Reports, and what the tools found in a base, by a hash of all that they depend on.
CREATE TABLE verify_results (
    key TEXT PRIMARY KEY,
    value BLOB NOT NULL,
    stored REAL NOT NULL
);
CREATE INDEX verify_results_by_age ON verify_results (stored);
