-- The daemon also creates the twins of the tables of figures here; see daemon/store/db/twins.h.

-- What a forked process still holds of the blocks that an ancestor allocated.
CREATE TABLE inheritance (
    process INTEGER NOT NULL,
    stack INTEGER NOT NULL,  -- the id that the process gave it
    context INTEGER NOT NULL,
    origin BLOB NOT NULL CHECK (length(origin) = 16),  -- the token of the process that allocated them
    is_heir INTEGER,  -- 1 if they count as live in this process; NULL once it has ended
    live_objects INTEGER NOT NULL,
    live_bytes INTEGER NOT NULL,
    samples INTEGER NOT NULL,
    count_variance REAL NOT NULL,
    bytes_variance REAL NOT NULL,
    PRIMARY KEY (process, context, stack)
) STRICT, WITHOUT ROWID;

CREATE INDEX inheritance_by_origin ON inheritance (origin, is_heir, context);
