-- Packs replace the tables `windows` and `levels`. The daemon moves their rows here, and then makes
-- views of those names. A pack has up to 256 rows of one window, in the order of their contexts.
-- From `context` on, a column holds the base to which each row's number is added.

CREATE TABLE window_packs (
    resolution INTEGER NOT NULL,
    series INTEGER NOT NULL,
    start_ms INTEGER NOT NULL,
    last_context INTEGER NOT NULL,
    row_count INTEGER NOT NULL DEFAULT 1,
    context INTEGER NOT NULL,
    allocs INTEGER NOT NULL,
    alloc_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    count_variance REAL NOT NULL,
    bytes_variance REAL NOT NULL,
    reported_ms INTEGER,
    AllocCount INTEGER,
    TotalAccessCount INTEGER,
    MinAccessCount INTEGER,
    MaxAccessCount INTEGER,
    TotalSize INTEGER,
    MinSize INTEGER,
    MaxSize INTEGER,
    AllocTimestamp INTEGER,
    DeallocTimestamp INTEGER,
    TotalLifetime INTEGER,
    MinLifetime INTEGER,
    MaxLifetime INTEGER,
    AllocCpuId INTEGER,
    DeallocCpuId INTEGER,
    NumMigratedCpu INTEGER,
    NumLifetimeOverlaps INTEGER,
    NumSameAllocCpu INTEGER,
    NumSameDeallocCpu INTEGER,
    DataTypeId INTEGER,
    TotalAccessDensity INTEGER,
    MinAccessDensity INTEGER,
    MaxAccessDensity INTEGER,
    TotalLifetimeAccessDensity INTEGER,
    MinLifetimeAccessDensity INTEGER,
    MaxLifetimeAccessDensity INTEGER,
    histogram TEXT,  -- a JSON array; such a row is alone in its pack
    layout TEXT NOT NULL DEFAULT '',  -- for each column, which number of a row it takes (2 places)
    digits BLOB NOT NULL DEFAULT x'',  -- in hex, the rows' decimal numbers, with an A after each row
    UNIQUE (resolution, series, start_ms, last_context)
) STRICT;

CREATE TABLE level_packs (
    process INTEGER NOT NULL,
    resolution INTEGER NOT NULL,
    start_ms INTEGER NOT NULL,
    last_context INTEGER NOT NULL,
    row_count INTEGER NOT NULL DEFAULT 1,
    context INTEGER NOT NULL,
    live_objects INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    count_variance REAL NOT NULL,
    bytes_variance REAL NOT NULL,
    changed_ms INTEGER NOT NULL,
    layout TEXT NOT NULL DEFAULT '',
    digits BLOB NOT NULL DEFAULT x'',
    UNIQUE (process, resolution, start_ms, last_context)
) STRICT;
