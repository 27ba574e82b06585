-- What the kernel says of each process: now, as resolution 4 with a start of 0, and else at the
-- last change within each window. Only the row for now has a title.
CREATE TABLE residency (
    process INTEGER NOT NULL,
    resolution INTEGER NOT NULL,
    start_ms INTEGER NOT NULL,
    changed_ms INTEGER NOT NULL,
    resident_bytes INTEGER,  -- RSS: the sum of anonymous_bytes, file_bytes and shared_bytes
    peak_resident_bytes INTEGER,
    anonymous_bytes INTEGER,
    file_bytes INTEGER,
    shared_bytes INTEGER,
    swap_bytes INTEGER,
    pss_anonymous_bytes INTEGER,
    pss_file_bytes INTEGER,
    pss_shared_bytes INTEGER,
    pss_swap_bytes INTEGER,
    parent_pid INTEGER,
    title TEXT NOT NULL,
    PRIMARY KEY (process, resolution, start_ms)
) STRICT, WITHOUT ROWID;
