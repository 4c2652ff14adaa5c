-- From this version on, the event log holds reproductions and fixes, which earlier programs cannot read. The version
-- number keeps those programs from opening the store.

ALTER TABLE raw_finding ADD COLUMN proof TEXT; -- the most telling outcome of its reproductions
