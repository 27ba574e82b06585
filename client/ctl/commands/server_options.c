/* The options that name a collector, to be asked in place of this machine's daemon. */
#include <stdlib.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "proto/transport/address.h"

const struct command_option server_options[] = {
	{"server", "URL", "ask this collector, in place of this machine's daemon", 0},
	{"token-file", "FILE", "the file with the collector's read token", 0},
	{"ca-file", "FILE", "trust these certificates for the collector, instead of the system's",
	 0},
	{0},
};

static const char *setting(const struct invocation *invocation, const char *option,
			   const char *variable)
{
	const char *value = invocation_option(invocation, option);

	value = value ? value : getenv(variable);
	return value && value[0] ? value : NULL;
}

int server_choose(const struct invocation *invocation)
{
	const struct command *command = invocation->command;
	const char *url = setting(invocation, "server", "MEMPROFD_SERVER");
	const char *token_file = setting(invocation, "token-file", "MEMPROFD_TOKEN_FILE");
	struct problem problem;

	if (!url && (invocation_option(invocation, "token-file") ||
		     invocation_option(invocation, "ca-file")))
		return fail_usage(
			command,
			"--token-file and --ca-file are for a collector; name it with --server");
	if (!url || command->reach == REACH_SENDS)
		return EXIT_DONE;
	if (command->reach == REACH_CHANGES)
		return fail_usage(
			command,
			"MEMPROFD_SERVER is set, but this command works only on this machine's daemon; unset it, or run the command there");
	if (!url_is_valid(url))
		return fail_usage(command, "the server must be " URL_FORMS);
	if (!token_file)
		return fail_usage(command, "a server needs --token-file, with its read token");
	if (control_use_server(url, token_file, setting(invocation, "ca-file", "MEMPROFD_CA_FILE"),
			       &problem) != EXIT_DONE)
		return fail_with(EXIT_FAILED, &problem);
	return EXIT_DONE;
}
