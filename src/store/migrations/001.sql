-- Times are milliseconds since the Unix epoch. Bodies are the JSON of the types in `contract`.

CREATE TABLE repository (
    id  INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE series (
    id         INTEGER PRIMARY KEY,
    repository INTEGER NOT NULL REFERENCES repository,
    key        TEXT NOT NULL,
    bookmark   TEXT,
    UNIQUE (repository, key)
) STRICT;

CREATE TABLE run (
    number     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    series     INTEGER NOT NULL REFERENCES series,
    revision   TEXT NOT NULL,
    panel      TEXT NOT NULL, -- a digest of the settings that it was seated with
    title      TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    decision   TEXT,          -- a cache of the fold; NULL once either log has moved on
    change     TEXT NOT NULL
) STRICT;
CREATE INDEX run_by_series ON run (series, revision);

CREATE TABLE run_file (
    run      TEXT NOT NULL REFERENCES run (id),
    position INTEGER NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (run, position)
) STRICT;

-- The two logs are the truth.

CREATE TABLE event (
    run     TEXT NOT NULL REFERENCES run (id),
    seq     INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    version INTEGER NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (run, seq)
) STRICT;

CREATE TABLE annotation (
    seq    INTEGER PRIMARY KEY AUTOINCREMENT,
    series INTEGER NOT NULL REFERENCES series,
    key    TEXT,
    at     INTEGER NOT NULL,
    author TEXT NOT NULL,
    body   TEXT NOT NULL,
    UNIQUE (series, key)
) STRICT;

-- These are written in the same transaction as the logs, for questions that span runs.

CREATE TABLE task (
    run      TEXT NOT NULL REFERENCES run (id),
    id       INTEGER NOT NULL,
    reviewer TEXT NOT NULL,
    PRIMARY KEY (run, id)
) STRICT;

CREATE TABLE attempt (
    run                 TEXT NOT NULL,
    task                INTEGER NOT NULL,
    number              INTEGER NOT NULL,
    started_at          INTEGER NOT NULL,
    ended_at            INTEGER,
    failure             TEXT,
    model               TEXT,
    input_tokens        INTEGER NOT NULL DEFAULT 0,
    cached_input_tokens INTEGER NOT NULL DEFAULT 0,
    output_tokens       INTEGER NOT NULL DEFAULT 0,
    charged_tokens      INTEGER NOT NULL DEFAULT 0,
    cost_usd            REAL,
    PRIMARY KEY (run, task, number),
    FOREIGN KEY (run, task) REFERENCES task (run, id)
) STRICT;

CREATE TABLE raw_finding (
    id             TEXT PRIMARY KEY,
    run            TEXT NOT NULL REFERENCES run (id),
    task           INTEGER NOT NULL,
    attempt        INTEGER NOT NULL,
    reviewer       TEXT NOT NULL,
    model          TEXT,
    pack           TEXT NOT NULL,
    prompt_version TEXT NOT NULL,
    severity       TEXT NOT NULL,
    category       TEXT,
    path           TEXT,
    finding        TEXT,    -- the group that it is in; NULL if it was rejected
    mark           TEXT,
    marked_in      INTEGER  -- the annotation, which may cover several sources
) STRICT;

-- The agents that the user has agreed to run, each with its way of billing.
CREATE TABLE consent (
    agent   TEXT NOT NULL,
    billing TEXT NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (agent, billing)
) STRICT;

-- One row for each call to a model. It is written before the call starts, with the estimate.
CREATE TABLE spend (
    id       INTEGER PRIMARY KEY,
    run      TEXT NOT NULL, -- no reference: what was spent stays spent without its run
    series   INTEGER NOT NULL REFERENCES series,
    part     TEXT NOT NULL, -- on the default branch, the base; else empty
    at       INTEGER NOT NULL,
    reviewer TEXT NOT NULL,
    agent    TEXT NOT NULL,
    model    TEXT,
    payer    TEXT,
    tokens   INTEGER NOT NULL, -- cached input at a tenth
    usd      REAL,
    state    TEXT NOT NULL CHECK (state IN ('held', 'reported', 'estimated'))
) STRICT;
CREATE INDEX spend_by_run ON spend (run);
CREATE INDEX spend_by_series ON spend (series);
CREATE INDEX spend_by_time ON spend (at);
CREATE INDEX spend_held ON spend (run) WHERE state = 'held';

-- The queue of `watch`: one row for each pull request, with its latest head.
CREATE TABLE job (
    id       INTEGER PRIMARY KEY AUTOINCREMENT, -- also names its lock file
    project  TEXT NOT NULL,
    number   INTEGER NOT NULL,
    pull     TEXT NOT NULL,
    head     TEXT NOT NULL,
    target   TEXT NOT NULL,
    state    TEXT NOT NULL,
    ignored  INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at   INTEGER NOT NULL,
    detail   TEXT,
    run      TEXT,
    UNIQUE (project, number)
) STRICT;

CREATE TABLE watched (
    project TEXT PRIMARY KEY,
    since   INTEGER NOT NULL
) STRICT;

-- It has a row while the queue is paused.
CREATE TABLE queue_pause (
    id INTEGER PRIMARY KEY
) STRICT;
