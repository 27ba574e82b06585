-- docs/database.md describes these tables too.

-- On a host that forwards: this database's identity. It has at most one row.
CREATE TABLE origin (
    id INTEGER NOT NULL,  -- random
    number INTEGER NOT NULL,  -- of the last entry made
    bytes INTEGER NOT NULL,  -- of the entries that wait
    dropped_records INTEGER NOT NULL
) STRICT;

-- What each commit has changed, until the collector has it. An entry never changes.
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY,
    epoch INTEGER NOT NULL,  -- random for each start of the daemon
    time_ms INTEGER NOT NULL,
    records INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    snapshot INTEGER NOT NULL,  -- 1 part of a snapshot of the processes, 2 its last part
    contexts TEXT NOT NULL,  -- a JSON array of those that it uses, which keeps them stored
    content BLOB NOT NULL
) STRICT;

CREATE TRIGGER entry_added AFTER INSERT ON outbox BEGIN
    UPDATE origin SET number = new.number, bytes = bytes + new.bytes;
END;

CREATE TRIGGER entry_removed AFTER DELETE ON outbox BEGIN
    UPDATE origin SET bytes = bytes - old.bytes;
END;

-- On a collector: the rows of each host and each label.
INSERT INTO resolutions (id, name, span_ms, complete_since_ms) VALUES (3, 'host hour', 3600000, 0);

CREATE TABLE hosts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    origin INTEGER NOT NULL,
    release TEXT NOT NULL,
    running_epoch INTEGER NOT NULL,
    contact_ms INTEGER NOT NULL,
    behind_ms INTEGER NOT NULL,  -- at that contact
    dropped_records INTEGER NOT NULL,
    stored_ms INTEGER NOT NULL,  -- the time of the latest entry stored, by the host's clock
    resync_ms INTEGER,  -- if set, its processes are wanted as of then
    silent INTEGER NOT NULL DEFAULT 0,  -- for longer than host-timeout
    gaps INTEGER NOT NULL DEFAULT 0,
    missing_batches INTEGER NOT NULL DEFAULT 0,
    gaps_since_ms INTEGER,
    gaps_until_ms INTEGER,
    cloned INTEGER NOT NULL DEFAULT 0,
    collector_restored INTEGER NOT NULL DEFAULT 0,
    UNIQUE (name, origin)
) STRICT;

-- The last entry that is stored of each epoch.
CREATE TABLE epochs (
    origin INTEGER NOT NULL,
    epoch INTEGER NOT NULL,
    number INTEGER NOT NULL,
    digest INTEGER NOT NULL,
    has_run INTEGER NOT NULL,  -- a daemon has made contact while running in it
    contact_ms INTEGER NOT NULL,
    PRIMARY KEY (origin, epoch)
) STRICT, WITHOUT ROWID;

CREATE INDEX running_by_host ON processes (host_id) WHERE host_id IS NOT NULL AND ended_ms IS NULL;

-- What the running processes of all hosts hold: now, as resolution 4 with a start of 0, and else
-- by how much that changed in a window. Differences add up in whatever order hosts report.
CREATE TABLE summed_live (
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
