-- The queue reconciles: an event only asks for a look at a pull request, which then reads what is true from the forge.

ALTER TABLE job ADD COLUMN look_due_at INTEGER;                      -- null while no look is due
ALTER TABLE job ADD COLUMN look_is_urgent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE job ADD COLUMN announced_head TEXT;                      -- from a delivery that no look has followed yet
ALTER TABLE job ADD COLUMN record TEXT NOT NULL DEFAULT '{}';        -- a `JobRecord`
CREATE INDEX job_by_head ON job (head);
CREATE INDEX job_by_look ON job (look_due_at) WHERE look_due_at NOT NULL;

UPDATE job SET look_due_at = 0 WHERE state IN ('waiting', 'running');
UPDATE job SET record = json_set(record, '$.is_backlog', json('true'))
WHERE state = 'skipped' AND detail = 'it was open before watching began';
UPDATE job SET record = json_set(record, '$.has_approved', json('true')) WHERE EXISTS (
    SELECT 1 FROM series JOIN repository ON repository.id = series.repository
    WHERE repository.key = job.project AND series.key = 'pull ' || job.number AND is_approved
);
ALTER TABLE job DROP COLUMN told;
ALTER TABLE series DROP COLUMN is_approved;

-- The status that the gate has last set on a commit. `place` is the pipeline on GitLab, and empty on GitHub.
CREATE TABLE commit_status (
    project TEXT NOT NULL,
    head    TEXT NOT NULL,
    place   TEXT NOT NULL,
    status  TEXT,             -- null while it is not known to be there
    writes  INTEGER NOT NULL, -- how often one has been sent
    PRIMARY KEY (project, head, place)
) STRICT, WITHOUT ROWID;

-- The change that each approval on the forge was first seen on. They outlive the job, since a pull request can be reopened.
CREATE TABLE approval (
    project  TEXT NOT NULL,
    number   INTEGER NOT NULL,
    approval TEXT NOT NULL,
    change   TEXT, -- null if it may have been given to another
    PRIMARY KEY (project, number, approval)
) STRICT, WITHOUT ROWID;

-- What the forge has last said of each person whose marks the gate has weighed.
CREATE TABLE access (
    repository INTEGER NOT NULL REFERENCES repository,
    login      TEXT NOT NULL COLLATE NOCASE,
    can_write  INTEGER NOT NULL,
    PRIMARY KEY (repository, login)
) STRICT, WITHOUT ROWID;

-- The comments with a command that have been dealt with. They outlive the job, since a pull request can be reopened.
CREATE TABLE command (
    project TEXT NOT NULL,
    number  INTEGER NOT NULL,
    comment TEXT NOT NULL,
    answer  TEXT, -- until it has been posted
    PRIMARY KEY (project, number, comment)
) STRICT, WITHOUT ROWID;
