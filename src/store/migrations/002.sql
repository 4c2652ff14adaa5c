-- Later reviews are told what earlier ones have found in the same files.

ALTER TABLE raw_finding ADD COLUMN claim TEXT NOT NULL DEFAULT '';

UPDATE raw_finding SET claim = said.claim
FROM (
    SELECT body ->> '$.finding.id' AS id, body ->> '$.finding.claim' AS claim
    FROM event WHERE body ->> 'type' IN ('finding-emitted', 'finding-revised')
) AS said
WHERE said.id = raw_finding.id;

CREATE INDEX raw_finding_by_path ON raw_finding (path);
