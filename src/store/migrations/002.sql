-- Later reviews are told what earlier ones have found in the same files.

ALTER TABLE raw_finding ADD COLUMN claim TEXT NOT NULL DEFAULT '';

UPDATE raw_finding SET claim = said.claim
FROM (
    SELECT body ->> '$.finding.id' AS id, body ->> '$.finding.claim' AS claim
    FROM event WHERE body ->> 'type' IN ('finding-emitted', 'finding-revised')
) AS said
WHERE said.id = raw_finding.id;

CREATE INDEX raw_finding_by_path ON raw_finding (path);

-- A finding is carried from run to run of its series.
ALTER TABLE raw_finding ADD COLUMN last_run TEXT REFERENCES run (id);
ALTER TABLE raw_finding ADD COLUMN fixed TEXT; -- how, as of that run
UPDATE raw_finding SET last_run = run;
CREATE INDEX raw_finding_by_last_run ON raw_finding (last_run);
CREATE INDEX raw_finding_by_finding ON raw_finding (finding);

ALTER TABLE run ADD COLUMN is_opened INTEGER NOT NULL DEFAULT 0;
ALTER TABLE series ADD COLUMN leads TEXT NOT NULL DEFAULT '{}';

-- That a reviewer has read a hunk. The key is a digest of all that its answer depends on.
CREATE TABLE receipt (
    series     INTEGER NOT NULL REFERENCES series,
    key        TEXT NOT NULL,
    run        TEXT NOT NULL REFERENCES run (id),
    path       TEXT NOT NULL,
    confidence REAL,
    findings   TEXT NOT NULL,
    PRIMARY KEY (series, key)
) STRICT, WITHOUT ROWID;

-- What the statistics and the learning read.
ALTER TABLE raw_finding ADD COLUMN confidence REAL; -- its finding's, before any debate or mark
ALTER TABLE raw_finding ADD COLUMN prior REAL;      -- the same, had nothing been learned
ALTER TABLE raw_finding ADD COLUMN absent TEXT;     -- the reviewers who never read its hunks
ALTER TABLE raw_finding ADD COLUMN is_muted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE raw_finding ADD COLUMN is_lifted INTEGER NOT NULL DEFAULT 0;
CREATE INDEX raw_finding_judged ON raw_finding (mark) WHERE mark NOT NULL OR fixed = 'applied';

ALTER TABLE series ADD COLUMN state TEXT; -- of its pull request, when that was last seen

CREATE TABLE seat (
    run            TEXT NOT NULL REFERENCES run (id),
    reviewer       TEXT NOT NULL,
    model          TEXT,
    pack           TEXT NOT NULL,
    prompt_version TEXT NOT NULL,
    is_voter       INTEGER NOT NULL,
    PRIMARY KEY (run, reviewer)
) STRICT, WITHOUT ROWID;

INSERT OR REPLACE INTO seat
SELECT run, value ->> 'name', value ->> 'model', value ->> 'pack', '', value ->> 'voter'
FROM event, json_each(body, '$.seats')
WHERE body ->> 'type' = 'panel-seated' AND value ->> 'benched' IS NULL;

CREATE INDEX run_file_by_path ON run_file (body ->> 'path');

-- A server lists its queue without asking the forge, and tells it nothing twice.
ALTER TABLE job ADD COLUMN heading TEXT;
ALTER TABLE job ADD COLUMN told TEXT;
ALTER TABLE series ADD COLUMN is_approved INTEGER NOT NULL DEFAULT 0;

-- A pruned run has lost its diff and its events. What is counted of it stays.
ALTER TABLE run ADD COLUMN is_pruned INTEGER NOT NULL DEFAULT 0;
CREATE VIEW whole_run AS SELECT * FROM run WHERE NOT is_pruned;
