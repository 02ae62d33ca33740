CREATE TABLE approval_rules (
    id         INTEGER PRIMARY KEY,
    workspace  TEXT NOT NULL,
    grant_json TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (workspace, grant_json)
) STRICT;
