#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "client/ctl/print/human.h"

static const struct command_option options[] = {
	{"all", NULL, "delete everything, in place of a filter", 0},
	JSON_OPTION,
	{0},
};

static void print_outcome(json_t *answer)
{
	int64_t running = number_at(answer, "running_processes");

	print_line("%-10s %s", "Range", human_range(answer).text);
	print_line("%-10s %s", "Series", human_count(number_at(answer, "series")).text);
	print_line("%-10s stored rows: %s, ended processes: %s", "Deleted",
		   human_count(number_at(answer, "stored_rows")).text,
		   human_count(number_at(answer, "processes")).text);
	if (running)
		print_line("%-10s running processes, with their live figures: %s", "Kept",
			   human_count(running).text);
}

static int run_delete(struct invocation *invocation)
{
	struct problem problem;
	json_t *answer;
	int status;

	if (invocation_option(invocation, "all"))
		control_put_parameter(&invocation->query, "all", "true");
	status = control_ask_json("delete", &invocation->query, &(struct slice){0}, &answer,
				  &problem);
	if (status != EXIT_DONE)
		return fail_with(status, &problem);
	if (invocation_option(invocation, "json"))
		print_json(answer);
	else if (number_at(answer, "series"))
		print_outcome(answer);
	else
		puts("Nothing matches the filter, so nothing is deleted.");
	json_decref(answer);
	return EXIT_DONE;
}

COMMAND(delete) = {
	.name = "delete",
	.topic = TOPIC_MAINTAIN,
	.reach = REACH_CHANGES,
	.summary = "remove stored profiles for good",
	.description = "Removes what matches the filter, and the stacks, symbols and binaries that "
		       "nothing else uses. A time range is narrowed to whole stored windows, so "
		       "nothing outside it goes. Running processes keep their live figures.",
	.example = "memprofctl delete --service test --until 30d",
	.takes = TAKES_FILTER,
	.options = options,
	.run = run_delete,
};
