#include "client/runtime/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/runtime/runtime.h"
#include "client/runtime/variables.h"

struct settings settings;

static uint8_t name_bytes[(2 * WIRE_MAX_LABELS + 1) * WIRE_MAX_NAME];
static size_t name_bytes_used;

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);

	return value && value[0] ? value : NULL;
}

/* Copies up to one of `ends`; if there are any, a backslash takes the next character as it is. */
static struct slice keep_name(const char **text, const char *ends)
{
	struct slice name = {name_bytes + name_bytes_used, 0};

	for (; **text && !strchr(ends, **text); (*text)++, name.size++) {
		if (*ends && **text == '\\' && (*text)[1])
			(*text)++;
		/* A name too long to keep fails the check for its length. */
		if (name.size < WIRE_MAX_NAME)
			name_bytes[name_bytes_used++] = (uint8_t) * *text;
	}
	return name;
}

static const char *read_names(struct wire_hello *hello)
{
	const char *service = variable(SERVICE_VARIABLE);
	const char *labels = variable(LABELS_VARIABLE);

	if (!service)
		service = program_invocation_short_name[0] ? program_invocation_short_name
							   : "unnamed";
	hello->service = keep_name(&service, "");
	while (labels && *labels) {
		struct wire_label *label;

		if (hello->label_count == WIRE_MAX_LABELS)
			return "there are more than 32 labels";
		label = &hello->labels[hello->label_count++];
		labels += strspn(labels, " ");
		label->key = keep_name(&labels, "=,");
		if (*labels++ != '=')
			return "labels are written KEY=VALUE,KEY=VALUE";
		label->value = keep_name(&labels, ",");
		labels += *labels == ',';
	}
	return wire_check_names(hello);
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

bool settings_read(enum instrumentation instrumentation)
{
	struct wire_schema *schema = &settings.hello.schema;
	const char *sample = variable(SAMPLE_VARIABLE), *interval = variable(INTERVAL_VARIABLE);
	const char *stats = variable(STATS_VARIABLE), *seed = variable(SEED_VARIABLE);
	const char *wrong = read_names(&settings.hello);
	bool counts = instrumentation != NOT_INSTRUMENTED;
	int64_t wants_stats = 0;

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
	if (seed && !parse_count(seed, &settings.seed))
		return refuse(SEED_VARIABLE, "give a whole number");
	if (!read_spool_dir())
		return refuse(SPOOL_DIR_VARIABLE, "it is too long");
	if (!places_find(&settings.places, NULL, INGEST_SOCKET))
		return refuse(RUNTIME_DIR_VARIABLE, "it is too long for a socket's path");
	settings.counts_accesses = counts;
	settings.keeps_stats = wants_stats || !schema->sample_bytes;
	schema->histograms = instrumentation == COUNTS_BY_WORD;
	wire_schema_set_fields(schema,
			       mib_fields_known_by(MIB_BLOCKS | (counts ? MIB_ACCESSES : 0) |
						   (schema->sample_bytes ? 0 : MIB_EVERY_BLOCK)));
	return true;
}
