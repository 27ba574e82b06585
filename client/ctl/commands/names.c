#include "client/ctl/commands/names.h"

#include "client/ctl/commands/command.h"

int names_read(const struct invocation *invocation, const char *default_service,
	       struct wire_hello *hello)
{
	const struct given_option *given = BUF_ITEMS(&invocation->options, struct given_option);
	const char *service = invocation_option(invocation, "service"), *wrong = NULL;

	hello->service = slice_of_text(service ? service : default_service);
	for (size_t i = 0; !wrong && i < BUF_COUNT(&invocation->options, struct given_option); i++)
		if (strcmp(given[i].name, "label") == 0)
			wrong = wire_add_label(hello, given[i].value);
	if (wrong || (wrong = wire_check_names(hello)))
		return fail_usage(invocation->command, "%s", wrong);
	return EXIT_DONE;
}
