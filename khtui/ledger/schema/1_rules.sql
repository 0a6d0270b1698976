CREATE TABLE rules (
    id INTEGER PRIMARY KEY,
    state TEXT NOT NULL,
    forbids TEXT NOT NULL,
    code TEXT NOT NULL,
    scope TEXT NOT NULL,
    severity TEXT NOT NULL,
    reason TEXT NOT NULL,
    UNIQUE (forbids, code, scope)
);

-- One row for each offence of each rejected change, to find what repeats.
CREATE TABLE rejections (
    change TEXT NOT NULL,
    path TEXT NOT NULL,
    code TEXT NOT NULL,
    rule TEXT NOT NULL,
    PRIMARY KEY (path, change, code)
);
CREATE INDEX rejections_by_code ON rejections (code);

CREATE TABLE waivers (
    finding TEXT PRIMARY KEY,
    reason TEXT NOT NULL
);
