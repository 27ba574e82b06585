/* The text of --help, from the commands' records. */
#pragma once

#include <stdio.h>

#include "client/ctl/commands/command.h"

extern const char *const help_topics[TOPIC_COUNT];

void help_print_commands(FILE *out);
void help_print(const struct command *command, const struct known_options *known);
