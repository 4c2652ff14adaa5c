-- From this version on, the event log holds reproductions and fixes, which earlier programs cannot read. The version
-- number keeps those programs from opening the store.

ALTER TABLE raw_finding ADD COLUMN proof TEXT; -- the most telling outcome of its reproductions

-- The changes by others whose code the user has agreed to run.
CREATE TABLE run_agreement (
    repository TEXT NOT NULL,
    subject    TEXT NOT NULL, -- the series of a pull request, or the revision of any other change
    at         INTEGER NOT NULL,
    PRIMARY KEY (repository, subject)
) STRICT;

-- Whether a hook made the call. Such calls share a daily limit.
ALTER TABLE spend ADD COLUMN is_hook INTEGER NOT NULL DEFAULT 0;
