/* --sort and --reverse. A report gives each row the value of its column, and compares those. */
#pragma once

#include "daemon/query/engine/report.h"

#define SITE_COLUMN "site"

struct sort_value {
	double number;	  /* NAN if it is unknown */
	const char *text; /* or NULL, in a column of numbers */
};

static inline bool sorting_is_asked(const struct request *request)
{
	return request->sort || request->reverse;
}

/*
 * The index of the request's column among names that end with NULL, or 0 if it names none. Returns
 * -EINVAL for another name.
 */
int sorting_column(struct report *report, const char *const *names);

/* The name of the context's site, as the page shows it. */
struct sort_value sorting_site(struct report *report, int64_t context);

/* The greatest number first, or the first name; the other way if reversed. Unknown comes last. */
int sorting_order(const struct request *request, struct sort_value a, struct sort_value b);
