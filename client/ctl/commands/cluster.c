#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "client/ctl/print/human.h"

static const struct command_option options[] = {
	{"name", "NAME", "with create and schema: the cluster's name in remote_servers", 0},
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
	    strcmp(action, "resend") != 0)
		return fail_usage(invocation->command, "expected create, schema or resend");
	for (const struct command_option *each = options; each->value; each++)
		if (invocation_option(invocation, each->name))
			control_put_parameter(&invocation->query, each->name,
					      invocation_option(invocation, each->name));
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
	.operands = "create|schema|resend",
	.summary = "set up ClickHouse for a collector, or send rows to it again",
	.description =
		"For a collector with the clickhouse setting. 'create' makes the tables on every server that the setting lists; tables that exist stay as they are. 'schema' prints those statements instead. 'resend' sends what this collector still has of a time range again, which never counts twice.",
	.example = "memprofctl cluster create --name profiles",
	.options = options,
	.run = run_cluster,
};
