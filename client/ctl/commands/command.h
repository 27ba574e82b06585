/* A command of memprofctl. Its record drives both the parsing and the help. */
#pragma once

#include "client/ctl/print/rows.h"
#include "proto/base/registry.h"

struct command_option {
	const char *name;
	const char *value; /* its placeholder; NULL for a flag */
	const char *help;
	char letter;
};

#define MAX_OPTIONS 64

struct known_options {
	struct command_option all[MAX_OPTIONS];
	size_t count, parameter_count; /* the report's parameters come first */
	size_t shared_count;	       /* those, and the options that choose a server */
};

struct given_option {
	const char *name, *value;
};

struct invocation {
	const struct command *command;
	struct request request; /* the report's parameters, checked here and sent as `query` */
	struct buf query;
	struct buf options; /* struct given_option: the command's own, in order */
	char **operands;
	int operand_count;
};

/* The headings of the help. */
enum topic {
	TOPIC_COLLECT,
	TOPIC_ASK,
	TOPIC_MAINTAIN,
	TOPIC_COUNT,
};

/* Which daemons a command can be pointed at. */
enum reach {
	REACH_READS,   /* this machine's, or with --server a collector */
	REACH_CHANGES, /* this machine's; it refuses if a server is set */
	REACH_SENDS,   /* this machine's, whatever server is set */
};

struct command {
	const char *name, *operands, *summary;
	enum topic topic;
	enum reach reach;
	const char *description; /* it is wrapped to fit, but for lines that are indented */
	const char *example;
	unsigned takes;			      /* the sets of report parameters */
	const struct command_option *options; /* ends with a NULL name; may be NULL */
	bool operands_end_options;
	int (*run)(struct invocation *invocation);

	/* For run_report: either `print`, which gets the whole answer, or the three for a table. */
	void (*print)(const struct invocation *invocation, json_t *answer);
	void (*add_columns)(struct grid *grid, const struct listing *listing);
	void (*add_row)(struct grid *grid, json_t *row, const struct listing *listing);
	void (*print_listing)(struct listing *listing); /* NULL for rows_print */
};

REGISTRY(commands, struct command);
#define COMMAND(name) REGISTERED(commands, struct command, name##_command)

#define JSON_OPTION                           \
	{                                     \
		"json", NULL, "print JSON", 0 \
	}

#define CSV_OPTION                          \
	{                                   \
		"csv", NULL, "print CSV", 0 \
	}

/* For a report with no other option of its own. */
extern const struct command_option report_options[];

/* The command that follows `previous`, which may be NULL, in the alphabet. */
const struct command *command_after(const struct command *previous);

void command_list_options(const struct command *command, struct known_options *known);

/* Parses the arguments after the command's name, and runs it. */
int command_invoke(const struct command *command, int argc, char **argv);

/* The last value given for one of the command's own options; "" for a flag; or NULL. */
const char *invocation_option(const struct invocation *invocation, const char *name);

/* Checks a report parameter and adds it to the query. Returns an exit status. */
int invocation_set(struct invocation *invocation, const char *name, const char *value);

/* Prints the message, and a hint to the command's help. Returns EXIT_USAGE. */
int fail_usage(const struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);

/* --server and its companions. The list ends with a NULL name. */
extern const struct command_option server_options[];

/* Applies those options, or their variables, to all later requests. Returns an exit status. */
int server_choose(const struct invocation *invocation);

/* Asks for GET /v1/COMMAND, and prints the answer. */
int run_report(struct invocation *invocation);

/* Its first and last steps, for a report that asks in its own way. */
int report_check_usage(struct invocation *invocation);
void report_print_remarks(json_t *answer, FILE *out);
