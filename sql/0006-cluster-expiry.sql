-- How long ClickHouse was told to keep these rows, so that a change of the setting is noticed.
ALTER TABLE resolutions ADD COLUMN cluster_keep_ms INTEGER;
ALTER TABLE resolutions ADD COLUMN cluster_keep_changed_ms INTEGER NOT NULL DEFAULT 0;
-- In days since 1970: the latest expiry that a row sent before that change can have.
ALTER TABLE resolutions ADD COLUMN cluster_latest_day INTEGER NOT NULL DEFAULT 0;
