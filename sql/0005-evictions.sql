-- What each service has given up to keep the database within max-disk and max-contexts.
CREATE TABLE evictions (
    service TEXT NOT NULL,
    uid INTEGER NOT NULL,
    kind INTEGER NOT NULL,  -- 0 to 3 the rows of that resolution, 4 ended processes, 5 stacks
    build_id TEXT NOT NULL,  -- '' for all of the service's builds
    before_ms INTEGER NOT NULL,  -- everything from this time on is whole
    PRIMARY KEY (service, uid, kind, build_id)
) STRICT, WITHOUT ROWID;

-- 1 if the process's live rows and levels have been summed into the overflow context, and 2 if
-- it has reported again since then.
ALTER TABLE processes ADD COLUMN folded INTEGER NOT NULL DEFAULT 0;

DROP INDEX series_by_user;
CREATE INDEX series_by_service ON series (uid, service);

-- How many local series each user has, for max-series.
ALTER TABLE quotas ADD COLUMN series INTEGER NOT NULL DEFAULT 0;

INSERT INTO quotas (uid, contexts, series) SELECT uid, 0, count(*) FROM series WHERE kind = 0 GROUP BY uid
ON CONFLICT DO UPDATE SET series = excluded.series;

CREATE TRIGGER series_added AFTER INSERT ON series WHEN new.kind = 0 BEGIN
    INSERT INTO quotas (uid, contexts, series) VALUES (new.uid, 0, 1)
    ON CONFLICT DO UPDATE SET series = series + 1;
END;

CREATE TRIGGER series_removed AFTER DELETE ON series WHEN old.kind = 0 BEGIN
    UPDATE quotas SET series = series - 1 WHERE uid = old.uid;
END;

DROP TRIGGER context_added;
CREATE TRIGGER context_added AFTER INSERT ON contexts BEGIN
    INSERT INTO quotas (uid, contexts) VALUES (new.uid, 1)
    ON CONFLICT DO UPDATE SET contexts = contexts + 1;
END;

CREATE TRIGGER context_removed AFTER DELETE ON contexts BEGIN
    UPDATE quotas SET contexts = contexts - 1 WHERE uid = old.uid;
END;
