-- What waits for the operator. A row lasts only while its process waits for the answer.
CREATE TABLE inbox (
    -- Never reused, so that a late answer cannot meet another question.
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    owner       TEXT NOT NULL,
    session_key TEXT NOT NULL,
    request     TEXT NOT NULL,
    asked_at    INTEGER NOT NULL
) STRICT;

ALTER TABLE sessions ADD COLUMN planning INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_parent ON sessions (parent_key) WHERE parent_key IS NOT NULL;
