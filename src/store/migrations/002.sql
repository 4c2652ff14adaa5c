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
