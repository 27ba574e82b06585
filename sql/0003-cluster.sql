-- On a collector that writes to ClickHouse: its identity there. It has at most one row.
CREATE TABLE collector (
    id INTEGER NOT NULL,  -- random
    version INTEGER NOT NULL,  -- of the last rows that the cluster has confirmed
    watched INTEGER NOT NULL  -- 0 if rows may have changed without being listed in `unsent`
) STRICT;

-- The rows that have changed since the cluster got them. Retention spares them.
CREATE TABLE unsent (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind INTEGER NOT NULL,  -- which table
    resolution INTEGER,
    owner INTEGER NOT NULL,  -- a series or a process, or 0
    start_ms INTEGER NOT NULL,
    changed_ms INTEGER NOT NULL,
    keys TEXT NOT NULL  -- a JSON array of contexts, or of ids
) STRICT;

CREATE INDEX unsent_by_time ON unsent (resolution, start_ms) WHERE resolution IS NOT NULL;

-- The cluster lacks some rows before this: they were too old for this collector when they came.
ALTER TABLE resolutions ADD COLUMN cluster_since_ms INTEGER NOT NULL DEFAULT 0;
