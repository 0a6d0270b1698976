CREATE TABLE reviews (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    json BLOB NOT NULL
);

-- Reviews that share a key are of one series, or of one author's work on a file.
CREATE TABLE review_keys (
    key TEXT NOT NULL,
    review INTEGER NOT NULL REFERENCES reviews (id),
    PRIMARY KEY (key, review)
);
