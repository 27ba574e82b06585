-- The ClickHouse schema. `memprofctl cluster schema` prints it with the names in braces filled in:
-- the columns of a MIB and of the allocator statistics come from their tables in the source.
--
-- Every row is cumulative and has a rising version, so one that is sent again replaces itself.
-- Read with FINAL. Ids are hashes, the same on every collector. Times are Unix ms; -1 is unknown.
--
-- Collectors write the columns in the order given here. A new column needs a DEFAULT that is right
-- for the rows that lack it; `memprofctl cluster create` adds it to existing tables.

CREATE DATABASE IF NOT EXISTS {db};

-- Each server has its own. The highest revision says which shards its rows were written for.
CREATE TABLE IF NOT EXISTS {db}.layout (
    revision Int64, schema_version Int64, shards Int64, digest Int64, is_moving Int64
) ENGINE = MergeTree ORDER BY revision;

CREATE TABLE IF NOT EXISTS {db}.series{local} (
    {common},
    id Int64, service String, host String, uid Int64, build_id String,
    labels String, label_pairs Array(String),
    sample_bytes Int64, fields Int64, histograms Int64, imported Int64, kind Int64
) {engine} ORDER BY id{ttl};

CREATE TABLE IF NOT EXISTS {db}.contexts{local} (
    {common},
    id Int64, hash String, cut Int64, locations Array(Int64)
) {engine} ORDER BY id{ttl};

CREATE TABLE IF NOT EXISTS {db}.locations{local} (
    {common},
    id Int64, quality Int64, address Int64,
    build_id String, uid Int64, module String, code_address Int64, is_system Int64,
    function String, frames String
) {engine} ORDER BY (id, collector){ttl};

-- `token` is 16 hex digits; then, if the process's profile has gaps, a '+' and their mask.
CREATE TABLE IF NOT EXISTS {db}.processes{local} (
    {common},
    id Int64, series Int64, token String, program String, state String,
    pid Int64, started_ms Int64, reported_ms Int64, ended_ms Int64, exit_status Int64, dropped Int64,
    has_stats Int64,
    {stats}
) {engine} ORDER BY (series, id){ttl};

CREATE TABLE IF NOT EXISTS {db}.windows{local} (
    {common},
    resolution Int64, series Int64, start_ms Int64, context Int64,
    allocs Int64, alloc_bytes Int64, {sampling},
    {mib}
) {engine} ORDER BY (resolution, series, start_ms, context, collector){ttl};

CREATE TABLE IF NOT EXISTS {db}.sanitizer_stats{local} (
    {common},
    resolution Int64, series Int64, start_ms Int64, context Int64, kind Int64, checks Int64
) {engine} ORDER BY (resolution, series, start_ms, context, kind, collector){ttl};

CREATE TABLE IF NOT EXISTS {db}.live{local} (
    {common},
    process Int64, series Int64, context Int64,
    live_objects Int64, live_bytes Int64, {sampling},
    {mib}
) {engine} ORDER BY (process, context){ttl};

CREATE TABLE IF NOT EXISTS {db}.levels{local} (
    {common},
    process Int64, series Int64, resolution Int64, start_ms Int64, context Int64, changed_ms Int64,
    live_objects Int64, live_bytes Int64, {sampling}
) {engine} ORDER BY (process, resolution, start_ms, context){ttl};

CREATE TABLE IF NOT EXISTS {db}.residency{local} (
    {common},
    process Int64, series Int64, resolution Int64, start_ms Int64, changed_ms Int64,
    resident_bytes Int64, peak_resident_bytes Int64,
    anonymous_bytes Int64, file_bytes Int64, shared_bytes Int64, swap_bytes Int64,
    pss_anonymous_bytes Int64, pss_file_bytes Int64, pss_shared_bytes Int64, pss_swap_bytes Int64,
    parent_pid Int64, title String
) {engine} ORDER BY (process, resolution, start_ms){ttl};

CREATE TABLE IF NOT EXISTS {db}.summed_live{local} (
    {common},
    resolution Int64, series Int64, start_ms Int64, context Int64,
    live_objects Int64, live_bytes Int64, {sampling}
) {engine} ORDER BY (resolution, series, start_ms, context, collector){ttl};

-- Context 0 is the height. Of a day's stacks, only those with the latest time_ms hold.
CREATE TABLE IF NOT EXISTS {db}.peaks{local} (
    {common},
    process Int64, series Int64, resolution Int64, start_ms Int64, context Int64,
    time_ms Int64, bytes Int64, variance Float64
) {engine} ORDER BY (process, resolution, start_ms, context){ttl};

-- Context 0 counts the processes that ended, in live_objects.
CREATE TABLE IF NOT EXISTS {db}.unfreed{local} (
    {common},
    resolution Int64, series Int64, start_ms Int64, context Int64,
    live_objects Int64, live_bytes Int64, {sampling}
) {engine} ORDER BY (resolution, series, start_ms, context, collector){ttl};

CREATE TABLE IF NOT EXISTS {db}.hosts{local} (
    {common},
    id Int64, name String, release String, origin Int64, contact_ms Int64, behind_ms Int64,
    dropped_records Int64, silent Int64, gaps Int64, missing_batches Int64,
    gaps_since_ms Int64, gaps_until_ms Int64, cloned Int64, collector_restored Int64
) {engine} ORDER BY (id, collector){ttl};

CREATE TABLE IF NOT EXISTS {db}.resolutions{local} (
    {common},
    id Int64, span_ms Int64, complete_since_ms Int64
) {engine} ORDER BY (id, collector){ttl};

-- On a cluster, all versions of a row must reach one shard, so each is sharded by part of its key.
CREATE TABLE IF NOT EXISTS {db}.series AS {db}.series_local ENGINE = Distributed({cluster}, {db}, series_local, intHash64(id));
CREATE TABLE IF NOT EXISTS {db}.contexts AS {db}.contexts_local ENGINE = Distributed({cluster}, {db}, contexts_local, intHash64(id));
CREATE TABLE IF NOT EXISTS {db}.locations AS {db}.locations_local ENGINE = Distributed({cluster}, {db}, locations_local, intHash64(id));
CREATE TABLE IF NOT EXISTS {db}.processes AS {db}.processes_local ENGINE = Distributed({cluster}, {db}, processes_local, intHash64(id));
CREATE TABLE IF NOT EXISTS {db}.windows AS {db}.windows_local ENGINE = Distributed({cluster}, {db}, windows_local, intHash64(context));
CREATE TABLE IF NOT EXISTS {db}.sanitizer_stats AS {db}.sanitizer_stats_local ENGINE = Distributed({cluster}, {db}, sanitizer_stats_local, intHash64(context));
CREATE TABLE IF NOT EXISTS {db}.live AS {db}.live_local ENGINE = Distributed({cluster}, {db}, live_local, intHash64(context));
CREATE TABLE IF NOT EXISTS {db}.levels AS {db}.levels_local ENGINE = Distributed({cluster}, {db}, levels_local, intHash64(context));
CREATE TABLE IF NOT EXISTS {db}.residency AS {db}.residency_local ENGINE = Distributed({cluster}, {db}, residency_local, intHash64(process));
CREATE TABLE IF NOT EXISTS {db}.summed_live AS {db}.summed_live_local ENGINE = Distributed({cluster}, {db}, summed_live_local, intHash64(context));
CREATE TABLE IF NOT EXISTS {db}.peaks AS {db}.peaks_local ENGINE = Distributed({cluster}, {db}, peaks_local, intHash64(process));
CREATE TABLE IF NOT EXISTS {db}.unfreed AS {db}.unfreed_local ENGINE = Distributed({cluster}, {db}, unfreed_local, intHash64(context));
CREATE TABLE IF NOT EXISTS {db}.hosts AS {db}.hosts_local ENGINE = Distributed({cluster}, {db}, hosts_local, intHash64(id));
CREATE TABLE IF NOT EXISTS {db}.resolutions AS {db}.resolutions_local ENGINE = Distributed({cluster}, {db}, resolutions_local, intHash64(id));
