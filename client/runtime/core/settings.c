#include "client/runtime/core/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/runtime/core/runtime.h"
#include "client/runtime/core/variables.h"

struct settings settings;

static uint8_t service_bytes[WIRE_MAX_NAME];
static struct label_storage label_storage;

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && value[0] ? value : NULL;
}

static const char *read_names(struct wire_hello *hello)
{
	const char *service = variable(SERVICE_VARIABLE);
	const char *wrong = parse_labels(variable(LABELS_VARIABLE), hello, &label_storage);

	if (!service)
		service = program_invocation_short_name[0] ? program_invocation_short_name
							   : "unnamed";
	hello->service = keep_name(&service, "", service_bytes);
	return wrong ? wrong : wire_check_names(hello);
}

static bool refuse(const char *name, const char *rule)
{
	runtime_warn("not profiling: %s is wrong: %s", name, rule);
	return false;
}

/* The program may change its directory before it ends. */
static bool read_spool_dir(void)
{
	const char *directory = variable(SPOOL_DIR_VARIABLE);
	char *out = settings.spool_dir;
	size_t size = 0;

	if (!directory)
		return true;
	if (directory[0] != '/' && getcwd(out, PATH_MAX / 2)) {
		size = strlen(out);
		out[size++] = '/';
	}
	if (strlen(directory) >= PATH_MAX / 2)
		return false;
	memcpy(out + size, directory, strlen(directory) + 1);
	return true;
}

bool settings_read(bool counts, bool has_histograms)
{
	struct wire_schema *schema = &settings.hello.schema;
	const char *sample = variable(SAMPLE_VARIABLE), *interval = variable(INTERVAL_VARIABLE);
	const char *stats = variable(STATS_VARIABLE), *seed = variable(SEED_VARIABLE);
	const char *mmap = variable(MMAP_VARIABLE), *idle = variable(IDLE_VARIABLE);
	const char *wrong = read_names(&settings.hello);
	int64_t wants_stats = 0, wants_mappings = 1, wants_idle = 0;

	schema->sample_bytes = counts ? 0 : DEFAULT_SAMPLE_BYTES;
	settings.interval_ms = DEFAULT_INTERVAL_MS;
	settings.seed = UNKNOWN;
	if (wrong)
		return refuse(SERVICE_VARIABLE " or " LABELS_VARIABLE, wrong);
	if (sample && !parse_sample(sample, &schema->sample_bytes))
		return refuse(SAMPLE_VARIABLE, "give " SAMPLE_FORMS);
	if (interval && !parse_interval(interval, &settings.interval_ms))
		return refuse(INTERVAL_VARIABLE, "give " INTERVAL_FORMS);
	if (stats && !parse_switch(stats, &wants_stats))
		return refuse(STATS_VARIABLE, "give " SWITCH_FORMS);
	if (mmap && !parse_switch(mmap, &wants_mappings))
		return refuse(MMAP_VARIABLE, "give " SWITCH_FORMS);
	if (idle && !parse_switch(idle, &wants_idle))
		return refuse(IDLE_VARIABLE, "give " SWITCH_FORMS);
	if (wants_idle && counts)
		runtime_warn("ignoring " IDLE_VARIABLE ": this build counts its accesses");
	if (seed && !parse_count(seed, &settings.seed))
		return refuse(SEED_VARIABLE, "give a whole number");
	if (!read_spool_dir())
		return refuse(SPOOL_DIR_VARIABLE, "it is too long");
	if (!places_find(&settings.places, NULL, INGEST_SOCKET))
		return refuse(RUNTIME_DIR_VARIABLE, "it is too long for a socket's path");
	schema->tracks_idle = wants_idle && !counts;
	settings.counts_accesses = counts;
	settings.has_thread = counts || wants_idle;
	settings.keeps_stats = wants_stats || !schema->sample_bytes;
	schema->tracks_mappings = wants_mappings && !settings.has_thread;
	schema->histograms = has_histograms;
	wire_schema_set_fields(schema,
			       mib_fields_known_by(MIB_BLOCKS | (counts ? MIB_ACCESSES : 0) |
						   (schema->sample_bytes ? 0 : MIB_EVERY_BLOCK)));
	return true;
}
