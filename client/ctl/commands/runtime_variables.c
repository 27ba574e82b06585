#include "client/ctl/commands/runtime_variables.h"

#include <stdlib.h>

#include "client/ctl/commands/names.h"
#include "client/runtime/core/variables.h"

static void put_escaped(struct buf *out, struct slice text)
{
	for (size_t i = 0; i < text.size; i++)
		buf_printf(out, strchr("\\,= ", text.data[i]) ? "\\%c" : "%c", text.data[i]);
}

static int set_names(const struct invocation *invocation)
{
	const char *service = invocation_option(invocation, "service");
	struct wire_hello hello = {0};
	struct buf labels = {0};
	int status = names_read(invocation, "default", &hello);

	if (status != EXIT_DONE)
		return status;
	if (service)
		setenv(SERVICE_VARIABLE, service, 1);
	for (size_t i = 0; i < hello.label_count; i++) {
		buf_put_text(&labels, i ? "," : "");
		put_escaped(&labels, hello.labels[i].key);
		buf_put_byte(&labels, '=');
		put_escaped(&labels, hello.labels[i].value);
	}
	if (hello.label_count)
		setenv(LABELS_VARIABLE, buf_text(&labels), 1);
	buf_free(&labels);
	return EXIT_DONE;
}

/* The variables may also have come from the user. */
static int check_names(const struct invocation *invocation)
{
	const char *service = getenv(SERVICE_VARIABLE), *wrong;
	struct wire_hello hello = {
		.service = slice_of_text(service && service[0] ? service : "default")};
	struct label_storage storage;

	if ((wrong = parse_labels(getenv(LABELS_VARIABLE), &hello, &storage)) ||
	    (wrong = wire_check_names(&hello)))
		return fail_usage(invocation->command,
				  SERVICE_VARIABLE " or " LABELS_VARIABLE " is wrong: %s", wrong);
	return EXIT_DONE;
}

/* Checks the option, or else the variable that it stands for. */
static int set_checked(const struct invocation *invocation, const char *option,
		       const char *variable, bool (*parse)(const char *, int64_t *),
		       const char *forms)
{
	const char *given = invocation_option(invocation, option),
		   *value = given ? given : getenv(variable);
	struct problem problem;
	int64_t parsed;

	if (!given && (!value || !value[0]))
		return EXIT_DONE;
	if (parse(value, &parsed))
		return setenv(variable, value, 1) == 0 ? EXIT_DONE : fail("out of memory");
	problem_describe(&problem, "'%.200s' is not valid for %s", value,
			 given ? option : variable);
	problem_hint(&problem, "give %s", forms);
	return fail_with(EXIT_USAGE, &problem);
}

int runtime_variables_set(const struct invocation *invocation)
{
	int status;

	if (invocation_option(invocation, "stats"))
		setenv(STATS_VARIABLE, "1", 1);
	if (invocation_option(invocation, "no-mmap"))
		setenv(MMAP_VARIABLE, "0", 1);
	if (invocation_option(invocation, "idle"))
		setenv(IDLE_VARIABLE, "1", 1);
	if ((status = set_names(invocation)) || (status = check_names(invocation)) ||
	    (status = set_checked(invocation, "mmap", MMAP_VARIABLE, parse_switch, SWITCH_FORMS)) ||
	    (status = set_checked(invocation, "sample", SAMPLE_VARIABLE, parse_sample,
				  SAMPLE_FORMS)) ||
	    (status = set_checked(invocation, "interval", INTERVAL_VARIABLE, parse_interval,
				  INTERVAL_FORMS)) ||
	    (status = set_checked(invocation, "", IDLE_VARIABLE, parse_switch, SWITCH_FORMS)) ||
	    (status = set_checked(invocation, "", STATS_VARIABLE, parse_switch, SWITCH_FORMS)))
		return status;
	return EXIT_DONE;
}
