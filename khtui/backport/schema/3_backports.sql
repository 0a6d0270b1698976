CREATE TABLE backports (
    id INTEGER PRIMARY KEY,
    branch TEXT NOT NULL,
    json BLOB NOT NULL
);
