-- A series' patches, and so the files it holds, are read from its branch.
CREATE TABLE series (
    name TEXT PRIMARY KEY,
    upstream TEXT NOT NULL,
    base TEXT NOT NULL,
    state TEXT NOT NULL,
    created REAL NOT NULL
);
