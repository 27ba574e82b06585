/* Where gdb looks for a module's debug file. */
#pragma once

#define SYSTEM_DEBUG_ROOT "/usr/lib/debug"
#define SYSTEM_DEBUG_FILES SYSTEM_DEBUG_ROOT "/.build-id"

/* What stands before and after the module's directory, ahead of the name in .gnu_debuglink. */
static const struct {
	const char *root, *subdirectory;
} debug_link_places[] = {{"", ""}, {"", ".debug/"}, {SYSTEM_DEBUG_ROOT, ""}};
