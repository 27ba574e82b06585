-- On a collector: 1 if the process's host has had a gap, and has not mentioned the process since.
ALTER TABLE processes ADD COLUMN unconfirmed INTEGER NOT NULL DEFAULT 0;
