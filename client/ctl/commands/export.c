#include <unistd.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "client/ctl/print/human.h"
#include "client/ctl/print/output_file.h"

static const struct command_option options[] = {
	{"output", "FILE", "where to write it; - is standard output", 'o'},
	{"json", NULL, "print the summary as JSON", 0},
	{0},
};

static void put_amount(struct buf *out, json_t *amount)
{
	int64_t contexts = number_at(amount, "contexts"), bytes = number_at(amount, "bytes");

	buf_printf(out, "%s context%s", human_count(contexts).text, contexts == 1 ? "" : "s");
	if (bytes != UNKNOWN)
		buf_printf(out, ", %s", human_bytes(bytes).text);
}

static void print_amount(FILE *out, const char *title, json_t *amount)
{
	struct buf line = {0};

	put_amount(&line, amount);
	if (text_at(amount, "reason"))
		buf_printf(&line, ": %s", text_at(amount, "reason"));
	fprintf(out, "%-10s %s\n", title, buf_text(&line));
	buf_free(&line);
}

static void print_summary(FILE *out, json_t *summary)
{
	json_t *each;
	size_t index;

	print_amount(out, "Exported", summary);
	if (json_is_object(json_object_get(summary, "cold")))
		print_amount(out, "Cold", json_object_get(summary, "cold"));
	json_array_foreach (json_object_get(summary, "left_out"), index, each)
		print_amount(out, "Left out", each);
	json_array_foreach (json_object_get(summary, "warnings"), index, each)
		warn("%s", json_string_value(each));
}

static int check_output(const struct invocation *invocation, const char *path)
{
	static const char *const binary[] = {"memprof", "raw", "pprof"};

	if (!path || !path[0])
		return fail_usage(invocation->command,
				  "name the output with -o FILE, or -o - for standard output");
	if (strcmp(path, "-") != 0)
		return EXIT_DONE;
	if (invocation_option(invocation, "json"))
		return fail_usage(invocation->command, "--json and -o - both need standard output");
	for (size_t i = 0; i < COUNT_OF(binary) && isatty(STDOUT_FILENO); i++)
		if (strcmp(binary[i], invocation->request.format) == 0)
			return fail_usage(invocation->command,
					  "%s is binary, so it is not written to a terminal",
					  binary[i]);
	return EXIT_DONE;
}

static int run_export(struct invocation *invocation)
{
	const char *path = invocation_option(invocation, "output");
	struct problem problem;
	json_t *summary = NULL;
	struct output_file file = {.path = path};
	int status;

	if (request_check(&invocation->request, EXPORT_TAKES, &problem) < 0)
		return fail_with(EXIT_USAGE, &problem);
	if ((status = check_output(invocation, path)) != EXIT_DONE)
		return status;
	status = control_download("export", &invocation->query, NULL,
				  &(struct remote_sink){output_file_write, &file}, &summary,
				  &problem);
	if (!output_file_close(&file, status == EXIT_DONE, &problem))
		status = fail_with(status == EXIT_DONE ? EXIT_FAILED : status, &problem);
	else if (invocation_option(invocation, "json"))
		print_json(summary);
	else
		print_summary(strcmp(path, "-") == 0 ? stderr : stdout, summary);
	json_decref(summary);
	return status;
}

COMMAND(export) = {
	.name = "export",
	.topic = TOPIC_ASK,
	.summary = "write a profile for clang, pprof or a flame graph",
	.description =
		"Writes what matches the filter, merged, to one file. The formats:\n"
		"  memprof  for clang's -fmemory-profile-use\n"
		"  raw      for llvm-profdata, as LLVM's runtime writes it; one build at a time\n"
		"  yaml     for llvm-profdata-22 merge\n"
		"  text     as LLVM's runtime prints it\n"
		"  pprof    for go tool pprof, Parca and Pyroscope\n"
		"  folded   for flamegraph.pl\n"
		"  svg      a flame graph that stands alone",
	.example = "memprofctl export --service api --format memprof -o api.memprof",
	.takes = EXPORT_TAKES,
	.options = options,
	.run = run_export,
};
