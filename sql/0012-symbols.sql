-- Where the function starts, by the unwind tables, if it has no name; otherwise 0.
ALTER TABLE locations ADD COLUMN function_start INTEGER NOT NULL DEFAULT 0;

-- The build id of a debug file that the module lacks: its own, or that of dwz's shared file.
ALTER TABLE modules ADD COLUMN lacks TEXT;
-- A hash of the debuginfod servers that were last asked for it, and when they may be asked again.
ALTER TABLE modules ADD COLUMN asked_of INTEGER NOT NULL DEFAULT 0;
ALTER TABLE modules ADD COLUMN ask_again_ms INTEGER NOT NULL DEFAULT 0;

UPDATE modules SET lacks = build_id
WHERE NOT EXISTS (SELECT 1 FROM locations WHERE module = modules.id AND quality = 2);
