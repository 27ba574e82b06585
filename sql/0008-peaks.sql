-- With context 0: the highest tracked total of a process in a window. With another context, for
-- days only: what that context held at the day's highest.
CREATE TABLE peaks (
    process INTEGER NOT NULL,
    resolution INTEGER NOT NULL,
    start_ms INTEGER NOT NULL,
    context INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    variance REAL NOT NULL,
    PRIMARY KEY (process, resolution, start_ms, context)
) STRICT, WITHOUT ROWID;

-- What the processes that ended in a window held at their end. The row of context 0 counts those
-- processes, in live_objects.
CREATE TABLE unfreed (
    resolution INTEGER NOT NULL,
    series INTEGER NOT NULL,
    start_ms INTEGER NOT NULL,
    context INTEGER NOT NULL,
    live_objects INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    count_variance REAL NOT NULL,
    bytes_variance REAL NOT NULL,
    PRIMARY KEY (resolution, series, start_ms, context)
) STRICT, WITHOUT ROWID;

-- The time under which `unfreed` counts the process, if it does.
ALTER TABLE processes ADD COLUMN unfreed_ms INTEGER;
