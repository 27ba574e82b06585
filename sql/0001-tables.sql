-- docs/database.md describes these tables. Times are Unix milliseconds; NULL is unknown.

CREATE TABLE resolutions (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    span_ms INTEGER NOT NULL,
    complete_since_ms INTEGER NOT NULL,  -- earlier rows have expired
    swept_before_ms INTEGER NOT NULL DEFAULT 0  -- and these have been removed
) STRICT;

INSERT INTO resolutions (id, name, span_ms, complete_since_ms)
VALUES (0, 'minute', 60000, 0), (1, 'hour', 3600000, 0), (2, 'day', 86400000, 0);

CREATE TABLE series (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    service TEXT NOT NULL,
    host TEXT NOT NULL,
    uid INTEGER NOT NULL,
    build_id TEXT NOT NULL,
    labels TEXT NOT NULL,  -- a JSON object with sorted keys
    sample_bytes INTEGER NOT NULL,  -- 0: every allocation
    fields INTEGER NOT NULL,  -- bit (tag - 1) for each MIB field that is measured
    histograms INTEGER NOT NULL,
    imported INTEGER NOT NULL,
    kind INTEGER NOT NULL,  -- 0 local, 1 forwarded by a host, 2 the sum of forwarded ones
    UNIQUE (service, host, uid, build_id, labels, sample_bytes, fields, histograms, imported, kind)
) STRICT;

CREATE INDEX series_by_user ON series (uid);

-- A build id is only a claim, so each user has modules, symbols and contexts of their own.
CREATE TABLE modules (
    id INTEGER PRIMARY KEY,
    build_id TEXT NOT NULL,
    uid INTEGER NOT NULL,
    name TEXT NOT NULL,
    path TEXT NOT NULL,  -- '' until a file of an imported module arrives
    code_address INTEGER,  -- of the executable segment
    system INTEGER NOT NULL DEFAULT 0,  -- its frames come from the system's debug files
    UNIQUE (build_id, uid)
) STRICT;

CREATE TABLE locations (
    id INTEGER PRIMARY KEY,
    module INTEGER NOT NULL,
    address INTEGER NOT NULL,
    pending INTEGER NOT NULL DEFAULT 1,  -- waits for the symbolizer
    quality INTEGER NOT NULL DEFAULT 0,  -- 0 no symbol, 1 symbol table, 2 debug information
    UNIQUE (module, address)
) STRICT;

CREATE INDEX pending_locations ON locations (module) WHERE pending;

CREATE TABLE frames (
    location INTEGER NOT NULL,
    depth INTEGER NOT NULL,  -- 0 is the innermost of the inlined functions
    function TEXT,
    linkage_name TEXT,
    file TEXT,
    line INTEGER,
    "column" INTEGER,
    declaration_line INTEGER,
    inlined INTEGER NOT NULL,
    PRIMARY KEY (location, depth)
) STRICT, WITHOUT ROWID;

CREATE TABLE contexts (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL,  -- the id that reports show
    uid INTEGER NOT NULL,
    cut INTEGER NOT NULL,
    stack TEXT NOT NULL,  -- a JSON array of locations, innermost first; 0 is in no module
    UNIQUE (hash, uid)
) STRICT;

-- How many contexts each user has, for max-contexts.
CREATE TABLE quotas (
    uid INTEGER PRIMARY KEY,
    contexts INTEGER NOT NULL
) STRICT;

CREATE TRIGGER context_added AFTER INSERT ON contexts BEGIN
    INSERT INTO quotas VALUES (new.uid, 1) ON CONFLICT DO UPDATE SET contexts = contexts + 1;
END;

CREATE TABLE processes (
    id INTEGER PRIMARY KEY,
    token BLOB NOT NULL UNIQUE,  -- the process id of the protocol
    series INTEGER NOT NULL,
    program TEXT NOT NULL,
    pid INTEGER,
    boot_id TEXT NOT NULL,
    start_ticks INTEGER,  -- with boot_id, tells the process from a later one with its pid
    started_ms INTEGER NOT NULL,
    reported_ms INTEGER NOT NULL,
    ended_ms INTEGER,
    state TEXT NOT NULL CHECK (state IN ('running', 'disconnected', 'exited', 'replaced', 'lost')),
    exit_status INTEGER,
    batch INTEGER NOT NULL,  -- the last one stored
    dropped INTEGER NOT NULL,
    host_id INTEGER  -- on a collector, the host that forwarded it
) STRICT;

CREATE INDEX processes_by_series ON processes (series);
CREATE INDEX processes_by_end ON processes (ended_ms);

-- What was allocated in a window, and the MIB of what was freed in it.
CREATE TABLE windows (
    resolution INTEGER NOT NULL,
    series INTEGER NOT NULL,
    start_ms INTEGER NOT NULL,
    context INTEGER NOT NULL,
    allocs INTEGER NOT NULL,
    alloc_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    count_variance REAL NOT NULL,
    bytes_variance REAL NOT NULL,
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
    histogram TEXT,  -- a JSON array
    reported_ms INTEGER NOT NULL,
    PRIMARY KEY (resolution, series, start_ms, context)
) STRICT, WITHOUT ROWID;

-- What each process held at its last report.
CREATE TABLE live (
    process INTEGER NOT NULL,
    context INTEGER NOT NULL,
    live_objects INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    count_variance REAL NOT NULL,
    bytes_variance REAL NOT NULL,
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
    histogram TEXT,  -- a JSON array
    reported_ms INTEGER NOT NULL,
    PRIMARY KEY (process, context)
) STRICT, WITHOUT ROWID;

-- The stacks whose sum is a process's live row for the overflow context.
CREATE TABLE overflow_parts (
    process INTEGER NOT NULL,
    stack INTEGER NOT NULL,  -- the bits of the id that its context would have had
    live_objects INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    count_variance REAL NOT NULL,
    bytes_variance REAL NOT NULL,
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
    histogram TEXT,  -- a JSON array
    reported_ms INTEGER NOT NULL,
    PRIMARY KEY (process, stack)
) STRICT, WITHOUT ROWID;

-- The last level of each window in which it changed.
CREATE TABLE levels (
    process INTEGER NOT NULL,
    resolution INTEGER NOT NULL,
    start_ms INTEGER NOT NULL,
    context INTEGER NOT NULL,
    changed_ms INTEGER NOT NULL,
    live_objects INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    count_variance REAL NOT NULL,
    bytes_variance REAL NOT NULL,
    PRIMARY KEY (process, resolution, start_ms, context)
) STRICT, WITHOUT ROWID;

-- Each process's allocator statistics, since it started, as of its last report.
CREATE TABLE allocator_stats (
    process INTEGER PRIMARY KEY,
    resident_bytes INTEGER,
    mallocs INTEGER,
    malloced INTEGER,
    malloced_overhead INTEGER,
    frees INTEGER,
    freed INTEGER,
    real_frees INTEGER,
    really_freed INTEGER,
    reallocs INTEGER,
    realloced INTEGER,
    mmaps INTEGER,
    mmaped INTEGER,
    munmaps INTEGER,
    munmaped INTEGER,
    malloc_large INTEGER,
    by_class TEXT  -- a JSON array: mallocs in each size class
) STRICT;

-- How often each check of -fsanitize-stats ran. Its context has one location.
CREATE TABLE sanitizer_stats (
    resolution INTEGER NOT NULL,
    series INTEGER NOT NULL,
    start_ms INTEGER NOT NULL,
    context INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (resolution, series, start_ms, context, kind)
) STRICT, WITHOUT ROWID;

-- The pieces of files that have been imported, so that each counts once.
CREATE TABLE imports (
    digest BLOB NOT NULL,
    uid INTEGER NOT NULL,
    series INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    PRIMARY KEY (digest, uid)
) STRICT, WITHOUT ROWID;
