-- For people with the sqlite3 shell; the daemon does not read them. Made anew after each migration.
-- The views `windows` and `levels` come from daemon/store/db/pack_schema.c.

DROP VIEW IF EXISTS stacks;
CREATE VIEW stacks AS
SELECT c.hash AS context, c.uid, s.key AS position, coalesce(f.depth, 0) AS inline_depth,
       coalesce(f.function, m.name || printf('+0x%x', l.address), '[unknown]') AS function,
       f.file, f.line, coalesce(f.inlined, 0) AS inlined, m.name AS module, m.build_id, l.address
FROM contexts c
JOIN json_each(c.stack) s
LEFT JOIN locations l ON l.id = s.value
LEFT JOIN modules m ON m.id = l.module
LEFT JOIN frames f ON f.location = l.id;

DROP VIEW IF EXISTS sites;
CREATE VIEW sites AS
SELECT c.id, c.hash AS context,
       coalesce(f.function, m.name || printf('+0x%x', l.address), '[unknown]') AS function,
       f.file, f.line, m.name AS module
FROM contexts c
LEFT JOIN locations l ON l.id = json_extract(c.stack, '$[0]')
LEFT JOIN modules m ON m.id = l.module
LEFT JOIN frames f ON f.location = l.id AND f.depth = 0;

DROP VIEW IF EXISTS allocations;
CREATE VIEW allocations AS
SELECT s.service, t.context, t.function, t.file, t.line, t.module,
       sum(w.allocs) AS allocs, sum(w.alloc_bytes) AS alloc_bytes
FROM windows w
JOIN series s ON s.id = w.series
JOIN sites t ON t.id = w.context
WHERE w.resolution = 2
GROUP BY s.service, t.context;

DROP VIEW IF EXISTS live_now;
CREATE VIEW live_now AS
SELECT s.service, p.pid, t.context, t.function, t.file, t.line, t.module,
       -- Bit 43 marks the dumps of other profilers that have bytes but no counts.
       iif(s.fields >> 43 & 1, NULL, v.live_objects) AS live_objects, v.live_bytes
FROM processes p
JOIN series s ON s.id = p.series
JOIN live v ON v.process = p.id
JOIN sites t ON t.id = v.context
WHERE p.ended_ms IS NULL;
