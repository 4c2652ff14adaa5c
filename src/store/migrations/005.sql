-- From this version on, the two logs hold kinds of entries that earlier programs cannot read. The version number keeps
-- those programs from opening the store.

-- That a person has had a revision on screen, whether or not it was reviewed.
CREATE TABLE look (
    id           INTEGER PRIMARY KEY,
    series       INTEGER NOT NULL REFERENCES series,
    revision     TEXT NOT NULL,
    first_at     INTEGER NOT NULL,
    last_at      INTEGER NOT NULL,
    base         TEXT,
    tip          TEXT,
    change       TEXT NOT NULL,
    fingerprints TEXT, -- of the files whose diffs show no content
    UNIQUE (series, revision)
) STRICT;

-- The diff of a revision that has no run to hold it.
CREATE TABLE look_file (
    look     INTEGER NOT NULL REFERENCES look ON DELETE CASCADE,
    position INTEGER NOT NULL,
    content  INTEGER NOT NULL,
    PRIMARY KEY (look, position)
) STRICT, WITHOUT ROWID;
