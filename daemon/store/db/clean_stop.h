/*
 * Checking the database takes about 10 seconds for each GiB. A clean stop leaves a note beside the
 * file, and the next start skips the check if nothing has touched the file since.
 */
#pragma once

#include <stdbool.h>

/* Call it once every connection is closed. It leaves no note if any of them has found damage. */
void clean_stop_note(const char *database_path);

/* Whether there is a note that still holds. Removes it either way. */
bool clean_stop_take(const char *database_path);
