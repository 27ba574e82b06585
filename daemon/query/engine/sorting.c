#include "daemon/query/engine/sorting.h"

#include <errno.h>
#include <math.h>

int sorting_column(struct report *report, const char *const *names)
{
	const char *asked = report->request->sort;
	struct buf valid = {0};

	for (int i = 0; names[i]; i++)
		if (!asked || strcmp(names[i], asked) == 0)
			return i;
	for (; *names; names++)
		buf_printf(&valid, "%s%s", valid.size ? ", " : "", *names);
	problem_describe(report->problem, "'%.200s' is not valid for sort", asked);
	problem_hint(report->problem, "give one of %s", buf_text(&valid));
	buf_free(&valid);
	return -EINVAL;
}

struct sort_value sorting_site(struct report *report, int64_t context)
{
	struct stacks *stacks = &report->stacks;
	struct named_stack stack =
		stacks_read(stacks, context, STACK_SITE_ONLY | STACK_WITHOUT_WRAPPERS);

	return (struct sort_value){
		0,
		stack.depth ? stacks_label(stacks, stacks_name_of(stacks, stack.frames[0])) : ""};
}

int sorting_order(const struct request *request, struct sort_value a, struct sort_value b)
{
	int order;

	if (isnan(a.number) || isnan(b.number))
		return !!isnan(a.number) - !!isnan(b.number);
	order = a.text && b.text ? strverscmp(a.text, b.text) : ORDER(b.number, a.number);
	return request->reverse ? -order : order;
}
