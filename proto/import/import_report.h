/*
 * Our runtime's spool file: what it would have sent on a new connection, less the descriptors. It
 * needs a connection to itself.
 */
#pragma once

#include "proto/import/importer.h"

bool report_is_in(struct slice content);

/*
 * Checks the file, sends it over `channel` with the importer's binaries and names, and waits for
 * the commit. Returns as importer_add does.
 */
int import_report(struct importer *importer, struct channel *channel, struct slice content,
		  struct import_batch *outcome, struct problem *problem);
