/* Asks the daemon for a report, and prints it as it arrives: as a table, as JSON or as CSV. */
#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "client/ctl/print/json_stream.h"
#include "client/ctl/print/output_file.h"
#include "client/ctl/print/verdict.h"

struct tabulation {
	const struct command *command;
	struct listing listing;
};

void report_print_remarks(json_t *answer, FILE *out)
{
	json_t *empty = json_object_get(answer, "empty"), *warning;
	size_t index;

	if (empty)
		print_empty(out, empty);
	json_array_foreach (json_object_get(answer, "warnings"), index, warning)
		warn("%s", json_string_value(warning));
}

static int download(struct invocation *invocation, struct remote_sink sink, json_t **summary,
		    struct problem *problem)
{
	return control_download(invocation->command->name, &invocation->query, NULL, &sink, summary,
				problem);
}

static int run_csv(struct invocation *invocation, json_t **summary, struct problem *problem)
{
	struct output_file out = {.path = "-"};
	int status;

	control_put_parameter(&invocation->query, "csv", "true");
	status = download(invocation, (struct remote_sink){output_file_write, &out}, summary,
			  problem);
	if (output_file_close(&out, status == EXIT_DONE, problem))
		report_print_remarks(*summary, stderr);
	else if (status == EXIT_DONE)
		status = EXIT_FAILED;
	return status;
}

static int run_json(struct invocation *invocation, json_t **summary, struct problem *problem)
{
	struct json_stream stream = {0};
	int status = download(invocation, (struct remote_sink){json_stream_print, &stream}, summary,
			      problem);

	if (status == EXIT_DONE && !json_stream_is_whole(&stream, problem))
		status = EXIT_FAILED;
	json_stream_free(&stream);
	return status;
}

static void take_row(void *argument, json_t *answer, json_t *row)
{
	struct tabulation *tabulation = argument;
	struct listing *listing = &tabulation->listing;

	listing->answer = answer;
	if (!listing->count++)
		tabulation->command->add_columns(&listing->grid, listing);
	tabulation->command->add_row(&listing->grid, row, listing);
}

static int run_for_people(struct invocation *invocation, json_t **summary, struct problem *problem)
{
	const struct command *command = invocation->command;
	struct tabulation table = {command, {.request = &invocation->request}};
	struct json_stream stream = {command->add_row ? take_row : NULL, .argument = &table};
	int status = download(invocation, (struct remote_sink){json_stream_split, &stream}, summary,
			      problem);
	json_t *answer = status == EXIT_DONE ? json_stream_rest(&stream, problem) : NULL;

	table.listing.answer = answer;
	if (answer && !json_object_get(answer, "empty")) {
		if (command->print)
			command->print(invocation, answer);
		else
			(command->print_listing ? command->print_listing
						: rows_print)(&table.listing);
	}
	report_print_remarks(answer, stdout);
	grid_free(&table.listing.grid);
	json_stream_free(&stream);
	json_decref(answer);
	return status == EXIT_DONE && !answer ? EXIT_FAILED : status;
}

static int take_context(struct invocation *invocation)
{
	const struct command *command = invocation->command;

	if (command->takes & TAKES_CONTEXT && invocation->operand_count != 1)
		return fail_usage(command, "name one context, by its id from 'memprofctl query'");
	if (invocation->operand_count > 1)
		return fail_usage(command, "name at most one context");
	return invocation->operand_count
		       ? invocation_set(invocation, "context", invocation->operands[0])
		       : EXIT_DONE;
}

int report_check_usage(struct invocation *invocation)
{
	struct problem problem;
	int status = take_context(invocation);

	if (status != EXIT_DONE)
		return status;
	if (request_check(&invocation->request, invocation->command->takes, &problem) < 0)
		return fail_with(EXIT_USAGE, &problem);
	if (invocation_option(invocation, "csv") && invocation_option(invocation, "json"))
		return fail_usage(invocation->command, "give --json or --csv, not both");
	return EXIT_DONE;
}

int run_report(struct invocation *invocation)
{
	bool wants_csv = invocation_option(invocation, "csv");
	bool wants_json = invocation_option(invocation, "json");
	json_t *summary = NULL;
	struct problem problem;
	int status = report_check_usage(invocation);

	if (status != EXIT_DONE)
		return status;
	status = (wants_csv    ? run_csv
		  : wants_json ? run_json
			       : run_for_people)(invocation, &summary, &problem);
	if (status != EXIT_DONE)
		fail_with(status, &problem);
	else if (invocation->request.fail_above)
		status = verdict_print(json_object_get(summary, "gate"), &invocation->request,
				       invocation->command->takes & TAKES_RATE_GATE);
	json_decref(summary);
	return status;
}
