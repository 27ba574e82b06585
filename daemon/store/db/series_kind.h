#pragma once

/* Stored in the database. */
enum series_kind {
	SERIES_LOCAL,
	SERIES_FORWARDED, /* one host's, on a collector: it has processes, and rows by the hour */
	SERIES_SUMMED,	  /* of the forwarded ones that differ only in their host and labels */
};
