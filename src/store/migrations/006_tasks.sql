CREATE INDEX entries_with_cards ON entries (session_id) WHERE role = 'card';

CREATE TABLE processes (
    -- Never reused, so that an old id cannot stop a new process.
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    -- The socket of the engine that runs it.
    owner      TEXT NOT NULL,
    command    TEXT NOT NULL,
    status     TEXT NOT NULL,
    exit_code  INTEGER,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER,
    latest     TEXT NOT NULL DEFAULT '[]'
) STRICT;

-- Whole lines of one stream. `end_byte` counts all that the process has logged, so that old rows can be dropped by size.
CREATE TABLE process_output (
    process_id INTEGER NOT NULL REFERENCES processes ON DELETE CASCADE,
    first_line INTEGER NOT NULL,
    end_byte   INTEGER NOT NULL,
    stream     TEXT NOT NULL,
    text       TEXT NOT NULL,
    PRIMARY KEY (process_id, first_line)
) STRICT;

CREATE TABLE artifacts (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name       TEXT NOT NULL,
    mime       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    content    BLOB NOT NULL
) STRICT;
CREATE INDEX artifacts_by_session ON artifacts (session_id);
