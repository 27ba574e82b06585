#include "client/ctl/link/server.h"

#include <stdlib.h>

#include "client/ctl/print/output.h"
#include "proto/transport/address.h"
#include "proto/transport/secret.h"

#define TIMEOUT_MS (150 * SECOND_MS)
#define MAX_REPLY_BYTES ((size_t)1 << 30)

const struct command_option server_options[] = {
	{"server", "URL", "ask this collector, in place of this machine's daemon", 0},
	{"token-file", "FILE", "holds its read token", 0},
	{"ca-file", "FILE", "trust these certificates for it, in place of the system's", 0},
	{0},
};

static struct secrets token;
static struct remote chosen = {
	.token = token.text, .timeout_ms = TIMEOUT_MS, .max_reply_bytes = MAX_REPLY_BYTES};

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
	if (secrets_read(&token, token_file, &problem) < 0)
		return fail_with(EXIT_FAILED, &problem);
	chosen.url = url;
	chosen.ca_file = setting(invocation, "ca-file", "MEMPROFD_CA_FILE");
	return EXIT_DONE;
}

bool server_is_chosen(void)
{
	return chosen.url;
}

bool server_ask(const char *target, struct remote_reply *reply, struct problem *problem)
{
	struct remote remote = chosen;
	int rc = remote_ask(&remote, target, NULL, reply, problem);

	remote_close(&remote);
	return rc == 0;
}
