-- What a process's profile is known to lack: the mask of proto/model/gaps.h.
ALTER TABLE processes ADD COLUMN gaps INTEGER NOT NULL DEFAULT 0;

-- For processes that report totals since their start: how much of them is in `windows` already.
CREATE TABLE totals (
    process INTEGER NOT NULL,
    stack INTEGER NOT NULL,  -- the id that the process gave it
    allocs INTEGER NOT NULL,
    alloc_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    count_variance REAL NOT NULL,
    bytes_variance REAL NOT NULL,
    freed TEXT NOT NULL,  -- a JSON array: the MIB's sums by tag, and 0 for its other fields
    PRIMARY KEY (process, stack)
) STRICT, WITHOUT ROWID;
