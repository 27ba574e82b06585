#include "client/runtime/core/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/runtime/core/runtime.h"
#include "client/runtime/core/variables.h"

struct settings settings;

static uint8_t service_bytes[WIRE_MAX_NAME];
static struct label_storage label_storage;

/* While they are read, these stand in for the environment. */
static const struct orders *given;

static const char *variable(const char *name)
{
	const char *value = given ? NULL : secure_getenv(name);
	size_t size = strlen(name);

	for (const char *each = given ? given->variables : ""; *each; each += strlen(each) + 1)
		if (strncmp(each, name, size) == 0 && each[size] == '=')
			value = each + size + 1;
	return value && value[0] ? value : NULL;
}

static const char *read_names(struct wire_hello *hello)
{
	const char *service = variable(SERVICE_VARIABLE), *labels = variable(LABELS_VARIABLE),
		   *wrong;
	const char *program = given ? given->program_name : program_invocation_short_name;

	if (labels)
		hello->label_count = 0;
	wrong = parse_labels(labels, hello, &label_storage);
	if (!service && !hello->service.size)
		service = program[0] ? program : "unnamed";
	if (service)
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

static void set_defaults(bool counts)
{
	settings.hello.service.size = settings.hello.label_count = 0;
	settings.hello.schema.sample_bytes = counts ? 0 : DEFAULT_SAMPLE_BYTES;
	settings.hello.schema.tracks_mappings = true;
	settings.wants_stats = false;
	settings.interval_ms = DEFAULT_INTERVAL_MS;
	settings.seed = UNKNOWN;
}

static bool read_variables(bool counts, bool has_histograms)
{
	struct wire_schema *schema = &settings.hello.schema;
	const char *sample = variable(SAMPLE_VARIABLE), *interval = variable(INTERVAL_VARIABLE);
	const char *stats = variable(STATS_VARIABLE), *seed = variable(SEED_VARIABLE);
	const char *mmap = variable(MMAP_VARIABLE), *idle = variable(IDLE_VARIABLE);
	const char *wrong = read_names(&settings.hello);
	int64_t wants_stats = settings.wants_stats, wants_mappings = schema->tracks_mappings,
		wants_idle = 0;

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
	schema->tracks_idle = wants_idle && !counts;
	settings.counts_accesses = counts;
	settings.has_thread = counts || wants_idle;
	settings.wants_stats = wants_stats;
	settings.table_flags = 0;
	settings.keeps_stats = wants_stats || !schema->sample_bytes;
	schema->tracks_mappings = wants_mappings && !settings.has_thread;
	schema->histograms = has_histograms;
	wire_schema_set_fields(schema,
			       mib_fields_known_by(MIB_BLOCKS | (counts ? MIB_ACCESSES : 0) |
						   (schema->sample_bytes ? 0 : MIB_EVERY_BLOCK)));
	return true;
}

bool settings_read(bool counts, bool has_histograms)
{
	set_defaults(counts);
	return read_variables(counts, has_histograms) &&
	       (places_find(&settings.places, NULL, INGEST_SOCKET) ||
		refuse(RUNTIME_DIR_VARIABLE, "it is too long for a socket's path"));
}

bool settings_take(const struct orders *orders, bool keeps_rest)
{
	bool is_valid;

	if (!keeps_rest || !settings.interval_ms)
		set_defaults(false);
	given = orders;
	is_valid = read_variables(false, false);
	given = NULL;
	settings.places = (struct places){1, {orders->socket}};
	settings.leaves_children = !orders->follows_children;
	return is_valid;
}
