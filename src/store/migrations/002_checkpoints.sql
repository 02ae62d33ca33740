-- One row for each turn that changed files, and one for each undo, so that it can be redone.
CREATE TABLE checkpoints (
    id           INTEGER PRIMARY KEY,
    session_id   INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    kind         TEXT NOT NULL,
    -- For a turn, the time of its first message.
    at           INTEGER NOT NULL,
    last_call_at INTEGER,
    -- The file that holds a turn's starting state, until its changes are stored.
    journal      TEXT,
    -- Why some changes may be missing.
    gap          TEXT,
    pruned       INTEGER NOT NULL DEFAULT 0,
    undone_by    INTEGER REFERENCES checkpoints ON DELETE SET NULL,
    -- The entry that an undo left in the transcript. NULL until the undo is complete.
    marker       INTEGER
) STRICT;
CREATE INDEX checkpoints_by_session ON checkpoints (session_id);
CREATE INDEX checkpoints_by_undo ON checkpoints (undone_by) WHERE undone_by IS NOT NULL;

CREATE TABLE checkpoint_changes (
    checkpoint_id INTEGER NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    path          BLOB NOT NULL,
    old           TEXT NOT NULL,
    new           TEXT NOT NULL,
    doubtful      INTEGER NOT NULL,
    PRIMARY KEY (checkpoint_id, path)
) STRICT, WITHOUT ROWID;

-- The disk space that copies of files take.
CREATE TABLE checkpoint_space (bytes INTEGER NOT NULL) STRICT;
INSERT INTO checkpoint_space VALUES (0);

CREATE TABLE undone_entries (
    undo_id INTEGER NOT NULL REFERENCES checkpoints ON DELETE CASCADE,
    id      INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    role    TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (undo_id, id)
) STRICT;
