#include <inttypes.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

/* "requests_refused": 3 becomes a line "  requests refused   3". */
static void print_numbers(const char *title, json_t *numbers)
{
	const char *key;
	json_t *value;
	size_t count = 0;

	printf("\n%s\n", title);
	json_object_foreach (numbers, key, value) {
		char name[32] = "";

		for (size_t i = 0; key[i] && i + 1 < sizeof name; i++)
			name[i] = (char)(key[i] >= 'a' && key[i] <= 'z' ? key[i] : ' ');
		printf("  %-22s %14s%s", name, human_count(json_integer_value(value)).text,
		       ++count % 2 && count < json_object_size(numbers) ? " " : "\n");
	}
}

static void print_progress(const char *title, json_t *progress, const char *key, const char *unit)
{
	const char *error = text_at(progress, "error"), *hint = text_at(progress, "hint");

	if (!json_is_object(progress))
		return;
	print_line("%-10s %s%s", title, error ? "FAILING: " : "",
		   error ? error : text_at(progress, "url"));
	if (hint)
		print_line("%-10s %s", "", hint);
	print_line("%-10s %s %s waiting; last success: %s", "",
		   human_count(number_at(progress, key)).text, unit,
		   text_at(progress, "succeeded") ? human_time(text_at(progress, "succeeded")).text
						  : "none yet");
}

static void print_reach(json_t *retention, const char *key, const char *title)
{
	json_t *reach = json_object_get(retention, key);
	const char *since = text_at(reach, "since"), *whole_since = text_at(reach, "whole_since");

	if (!since || !whole_since)
		return;
	if (strcmp(since, whole_since) == 0)
		print_line("  %-14s since %s", title, human_time(since).text);
	else
		print_line("  %-14s since %s; all services since %s", title, human_time(since).text,
			   human_time(whole_since).text);
}

static void print_retention(json_t *retention)
{
	if (number_at(retention, "days_that_fit") == UNKNOWN)
		return;
	puts("\nHistory");
	print_reach(retention, "minutes", "minutes");
	print_reach(retention, "hours", "hours");
	print_reach(retention, "host_hours", "hours by host");
	print_reach(retention, "days", "days");
	print_line("  %-14s about %s at the present rate", "days that fit",
		   human_quantity(number_at(retention, "days_that_fit")).text);
	print_line("  %-14s max-disk %s, keep-days %" PRId64, "limits",
		   human_bytes(number_at(retention, "max_disk")).text,
		   number_at(retention, "keep_days"));
}

static void print_status(const struct invocation *invocation UNUSED, json_t *status)
{
	json_t *database = json_object_get(status, "database");
	json_t *listen = json_object_get(status, "listen");

	print_line("%-10s memprofd %s, pid %" PRId64 ", on %s", "Daemon",
		   text_at(status, "version"), number_at(status, "pid"), text_at(status, "host"));
	print_line("%-10s %s, since %s", "Up", human_duration(number_at(status, "uptime")).text,
		   human_time(text_at(status, "started")).text);
	print_line("%-10s %s", "Memory", human_bytes(number_at(status, "resident_bytes")).text);
	print_line("%-10s %s, %s", "Database", text_at(database, "path"),
		   human_bytes(number_at(database, "bytes")).text);
	if (text_at(database, "error"))
		print_line("%-10s FAILING: %s", "Writes", text_at(database, "error"));
	else
		print_line("%-10s working", "Writes");
	if (text_at(listen, "error"))
		print_line("%-10s FAILING: %s: %s; trying again every second", "Listen",
			   text_at(listen, "address"), text_at(listen, "error"));
	print_progress("Upstream", json_object_get(status, "upstream"), "waiting_batches",
		       "batches");
	print_progress("ClickHouse", json_object_get(status, "clickhouse"), "waiting_rows", "rows");
	print_retention(json_object_get(status, "retention"));
	print_numbers("Stored", json_object_get(status, "stored"));
	print_numbers("Since the start", json_object_get(status, "counters"));
}

COMMAND(status) = {
	.name = "status",
	.topic = TOPIC_MAINTAIN,
	.summary = "show the daemon's health",
	.description =
		"Shows whether the daemon works, what it has stored, how far back that reaches, and "
		"what it has refused.",
	.example = "memprofctl status --json",
	.options = report_options,
	.run = run_report,
	.print = print_status,
};
