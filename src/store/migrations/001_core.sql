-- Times are milliseconds since 1970. Money is decimal text.

CREATE TABLE sessions (
    -- Never reused, because it is also the byte that a running turn locks.
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    key           TEXT NOT NULL UNIQUE,
    name          TEXT,
    subject       TEXT,
    workspace     TEXT NOT NULL,
    pinned_model  TEXT,
    model         TEXT,
    mode          TEXT NOT NULL,
    status        TEXT NOT NULL,
    owner         TEXT,
    parent_key    TEXT,
    message_count INTEGER NOT NULL DEFAULT 0,
    created_at    INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL
) STRICT;
CREATE INDEX sessions_by_time ON sessions (updated_at);

CREATE TABLE entries (
    id         INTEGER PRIMARY KEY,
    session_id INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    at         INTEGER NOT NULL,
    role       TEXT NOT NULL,
    body       TEXT NOT NULL,
    text       TEXT AS (iif(json_valid(body), substr(coalesce(body ->> 'text', body ->> 'subject'), 1, 100000), NULL))
) STRICT;
CREATE INDEX entries_by_session ON entries (session_id);
CREATE INDEX entries_by_user ON entries (id) WHERE role = 'user';

-- Trigrams find words inside CJK text and inside identifiers.
CREATE VIRTUAL TABLE entry_search USING fts5 (text, content = entries, content_rowid = id, tokenize = trigram, columnsize = 0);
CREATE TRIGGER entry_added AFTER INSERT ON entries WHEN new.text <> '' BEGIN
    INSERT INTO entry_search (rowid, text) VALUES (new.id, new.text);
END;
CREATE TRIGGER entry_deleted AFTER DELETE ON entries WHEN old.text <> '' BEGIN
    INSERT INTO entry_search (entry_search, rowid, text) VALUES ('delete', old.id, old.text);
END;

-- The reply that is streaming now. It becomes an entry when it ends, or when its process is found dead.
CREATE TABLE drafts (
    session_id INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    body       TEXT NOT NULL
) STRICT;

-- What is typed but not yet sent, for each screen.
CREATE TABLE unsent (
    pid       INTEGER PRIMARY KEY,
    workspace TEXT NOT NULL,
    text      TEXT NOT NULL
) STRICT;

-- One row per model call. Money that was spent stays on record when its session is deleted.
CREATE TABLE usage (
    id                 INTEGER PRIMARY KEY,
    at                 INTEGER NOT NULL,
    session_key        TEXT,
    provider           TEXT NOT NULL,
    model              TEXT NOT NULL,
    input_tokens       INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL,
    cache_read_tokens  INTEGER NOT NULL,
    cache_write_tokens INTEGER NOT NULL,
    estimated          INTEGER NOT NULL,
    cost_usd           TEXT
) STRICT;

CREATE TABLE usage_totals (
    session_key TEXT PRIMARY KEY,
    tokens      TEXT NOT NULL,
    cost_usd    TEXT,
    context     TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE model_listings (
    base_url TEXT NOT NULL,
    model    TEXT NOT NULL,
    info     TEXT NOT NULL,
    PRIMARY KEY (base_url, model)
) STRICT, WITHOUT ROWID;

CREATE TABLE audit (
    id        INTEGER PRIMARY KEY,
    at        INTEGER NOT NULL,
    caller    TEXT NOT NULL,
    command   TEXT NOT NULL,
    arguments TEXT NOT NULL,
    -- NULL until the command ends, so a crash leaves it unknown.
    outcome   TEXT
) STRICT;

CREATE TABLE approval_rules (
    id         INTEGER PRIMARY KEY,
    workspace  TEXT NOT NULL,
    grant_json TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (workspace, grant_json)
) STRICT;

CREATE TABLE trusted_workspaces (
    path TEXT PRIMARY KEY,
    hash TEXT NOT NULL
) STRICT, WITHOUT ROWID;
