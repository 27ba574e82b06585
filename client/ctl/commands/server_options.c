/* The options that name a file or a collector, to be asked in place of this machine's daemon. */
#include <stdlib.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "client/ctl/link/private.h"
#include "proto/transport/address.h"

const struct command_option server_options[] = {
	{"file", "FILE", "read this file of 'run -o' or 'backup', in place of a daemon", 0},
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

/* A file wins over MEMPROFD_SERVER. */
static int choose_file(const struct invocation *invocation, const char *file)
{
	const struct command *command = invocation->command;
	const char *base_file = invocation->request.base_file;
	struct problem problem;

	if (!file)
		return fail_usage(command, "--base-file needs --file; to compare with a daemon's "
					   "profiles, save them with 'memprofctl backup'");
	if (!file[0])
		return fail_usage(command, "--file needs the name of a file");
	for (const struct command_option *each = server_options + 1; each->name; each++)
		if (invocation_option(invocation, each->name))
			return fail_usage(command, "give --file or --%s, not both", each->name);
	return private_start_reading(file, base_file, &problem) ? EXIT_DONE
								: fail_with(EXIT_FAILED, &problem);
}

int server_choose(const struct invocation *invocation)
{
	const struct command *command = invocation->command;
	const char *file = invocation_option(invocation, "file");
	const char *url = setting(invocation, "server", "MEMPROFD_SERVER");
	const char *token_file = setting(invocation, "token-file", "MEMPROFD_TOKEN_FILE");
	struct problem problem;

	if (command->reach == REACH_READS && (file || invocation->request.base_file))
		return choose_file(invocation, file);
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
