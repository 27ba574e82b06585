/* Downloads through libdebuginfod, from the servers in DEBUGINFOD_URLS. */
#pragma once

/*
 * Fetches a build's debug file, or else its source file `source`. Returns 0 with the path of the
 * cached copy, which the caller frees, or a negative errno: -ELIBACC without the library.
 */
int debuginfod_download(const char *build_id, const char *source, char **cached);
