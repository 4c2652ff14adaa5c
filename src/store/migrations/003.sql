-- Content is stored once, and what is found or said follows its code from one series to another.
-- `upgrade.rs` moves the rows of the two old tables, and then drops them.

ALTER TABLE event RENAME TO old_event;
ALTER TABLE run_file RENAME TO old_run_file;

-- The JSON of an event or of one file's diff. Most of a run is the same as the run before it.
CREATE TABLE content (
    id   INTEGER PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    path TEXT, -- of a diff
    body TEXT NOT NULL
) STRICT;
CREATE INDEX content_by_path ON content (path) WHERE path NOT NULL;

CREATE TABLE run_file (
    run      INTEGER NOT NULL REFERENCES run,
    position INTEGER NOT NULL,
    content  INTEGER NOT NULL,
    PRIMARY KEY (run, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_file_by_content ON run_file (content);

CREATE TABLE event (
    run     INTEGER NOT NULL REFERENCES run,
    seq     INTEGER NOT NULL,
    at      INTEGER NOT NULL,
    version INTEGER NOT NULL,
    content INTEGER NOT NULL,
    PRIMARY KEY (run, seq)
) STRICT, WITHOUT ROWID;

ALTER TABLE raw_finding ADD COLUMN event INTEGER;                   -- the `seq` of the event that raised it
ALTER TABLE raw_finding ADD COLUMN lines TEXT NOT NULL DEFAULT '';  -- those that it cited when it was last marked

-- For each source that it marks or grades, the hashes of the code that its author saw.
ALTER TABLE annotation ADD COLUMN code TEXT NOT NULL DEFAULT '{}';

ALTER TABLE series ADD COLUMN author TEXT NOT NULL DEFAULT ''; -- of its pull request
UPDATE series SET author = (SELECT coalesce(max(change ->> '$.pull.author'), '') FROM run WHERE series = series.id);

-- Runs are related through their commits and branch names.
ALTER TABLE run ADD COLUMN base TEXT;
ALTER TABLE run ADD COLUMN tip TEXT;
ALTER TABLE run ADD COLUMN branch TEXT;
UPDATE run SET
    base = change ->> 'base',
    tip = change ->> '$.head.commit',
    branch = coalesce(
        change ->> '$.pull.source_branch',
        (SELECT substr(key, length('branch ') + 1) FROM series
         WHERE series.id = run.series AND key GLOB 'branch *' AND change ->> 'is_on_default_branch' IS NOT 1)
    );
CREATE INDEX run_by_tip ON run (tip);
CREATE INDEX run_by_branch ON run (branch);

-- Two clones, or a clone and a project on a forge, that have a commit in common. Each is also linked to itself.
CREATE TABLE repository_link (
    repository INTEGER NOT NULL REFERENCES repository,
    other      INTEGER NOT NULL REFERENCES repository,
    PRIMARY KEY (repository, other)
) STRICT, WITHOUT ROWID;
INSERT INTO repository_link SELECT id, id FROM repository;

-- The series that may have code in common with each, itself included. A trial shares nothing.
CREATE VIEW neighbour (series, other) AS
SELECT own.id, other.id FROM series AS own
JOIN repository_link AS link ON link.repository = own.repository
JOIN series AS other ON other.repository = link.other
WHERE own.id = other.id OR own.key NOT GLOB 'trial *' AND other.key NOT GLOB 'trial *';

-- An item is what can be in several series at once: a source by its id, `comment ID` or `hunk ID`.
CREATE TABLE series_item (
    series     INTEGER NOT NULL REFERENCES series,
    item       TEXT NOT NULL,
    run        INTEGER REFERENCES run,     -- for a source, the last run of this series that had it
    fixed_runs INTEGER NOT NULL DEFAULT 0, -- how many runs in a row have carried it as fixed
    is_retired INTEGER NOT NULL DEFAULT 0, -- later runs take it only if its lines come back
    PRIMARY KEY (series, item)
) STRICT, WITHOUT ROWID;
CREATE INDEX series_item_by_item ON series_item (item);

INSERT INTO series_item (series, item, run, fixed_runs)
SELECT series, raw_finding.id, number,
       iif(fixed IS NULL, 0, (SELECT count(*) FROM run AS later WHERE series = run.series AND later.number > run.number))
FROM raw_finding JOIN run ON run.id = last_run;
UPDATE series_item SET is_retired = 1 WHERE fixed_runs >= 100;

CREATE TABLE annotation_item (
    item       TEXT NOT NULL,
    annotation INTEGER NOT NULL REFERENCES annotation ON DELETE CASCADE,
    PRIMARY KEY (item, annotation)
) STRICT, WITHOUT ROWID;
CREATE INDEX annotation_item_by_annotation ON annotation_item (annotation);

-- A series sees what was said in it, and what was said anywhere of its items.
CREATE VIEW visible_annotation (series, seq) AS
SELECT series, seq FROM annotation
UNION ALL
SELECT series, annotation FROM series_item JOIN annotation_item USING (item);

-- Finds an item by its code. The key is the hash of a finding's longest line, or else the id of a hunk.
CREATE TABLE anchor (
    key  INTEGER NOT NULL,
    item TEXT NOT NULL,
    path TEXT NOT NULL, -- empty with the id of a hunk, which already depends on the path
    PRIMARY KEY (key, item, path)
) STRICT, WITHOUT ROWID;

-- The keys of version 2 did not cover the definitions that a hunk uses, so none of them can match again.
DELETE FROM receipt;
CREATE INDEX receipt_by_key ON receipt (key);
