#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "client/ctl/print/human.h"

static const struct command_option options[] = {
	{"name", "NAME", "with create, schema and rebalance: the cluster's name in remote_servers",
	 0},
	{"since", "TIME", "with resend: from this time on", 0},
	{"until", "TIME", "with resend: up to this time", 0},
	JSON_OPTION,
	{0},
};

static void print_outcome(const struct invocation *invocation, const char *text)
{
	json_t *answer = json_loads(text, 0, NULL);

	if (!answer)
		fputs(text, stdout);
	else if (invocation_option(invocation, "json"))
		print_json(answer);
	else if (strcmp(invocation->operands[0], "rebalance") == 0)
		print_line("The rows of database %s are on their new shards.",
			   text_at(answer, "database"));
	else if (text_at(answer, "database"))
		print_line("Database %s has its tables. Servers: %s.", text_at(answer, "database"),
			   human_count(number_at(answer, "servers")).text);
	else
		print_line(
			"%s rows will be sent again; 'memprofctl status' shows how many still wait.",
			human_count(number_at(answer, "rows")).text);
	json_decref(answer);
}

static int run_cluster(struct invocation *invocation)
{
	const char *action = invocation->operand_count == 1 ? invocation->operands[0] : "";
	struct problem problem;
	struct buf answer;
	char route[32];
	int status;

	if (strcmp(action, "create") != 0 && strcmp(action, "schema") != 0 &&
	    strcmp(action, "resend") != 0 && strcmp(action, "rebalance") != 0)
		return fail_usage(invocation->command,
				  "expected create, schema, resend or rebalance");
	for (const struct command_option *each = options; each->value; each++)
		if (invocation_option(invocation, each->name))
			control_put_parameter(&invocation->query, each->name,
					      invocation_option(invocation, each->name));
	if (strcmp(action, "rebalance") == 0)
		control_set_timeout(7 * DAY_MS);
	snprintf(route, sizeof route, "cluster/%s", action);
	if ((status = control_ask(route, &invocation->query, &(struct slice){0}, &answer, NULL,
				  &problem)) != EXIT_DONE)
		return fail_with(status, &problem);
	print_outcome(invocation, buf_text(&answer));
	buf_free(&answer);
	return EXIT_DONE;
}

COMMAND(cluster) = {
	.name = "cluster",
	.topic = TOPIC_MAINTAIN,
	.reach = REACH_CHANGES,
	.operands = "create|schema|resend|rebalance",
	.summary = "set up or grow ClickHouse for a collector, or send rows to it again",
	.description =
		"For a collector with the clickhouse setting. 'create' makes the tables on every server that the setting lists; tables that exist keep their rows, and get the columns that they lack. 'schema' prints those statements instead. 'resend' sends what this collector still has of a time range again, which never counts twice. 'rebalance' moves all rows after shards have been added or removed; it can be run again if it is interrupted.",
	.example = "memprofctl cluster create --name profiles",
	.options = options,
	.run = run_cluster,
};
