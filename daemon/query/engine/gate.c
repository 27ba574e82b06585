#include "daemon/query/engine/gate.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/query/engine/json.h"
#include "proto/base/text.h"

/* The verdict also goes into a header, so its texts are short. */
#define SITE_FRAMES 3
#define MAX_NAME_BYTES 100
/* A stack with less than this part of the largest one's rise is not named. */
#define LEAST_PART 20

void culprits_offer(struct culprits *culprits, struct culprit culprit)
{
	size_t at = culprits->count;

	if (!(culprit.value > 0))
		return;
	culprits->count = MIN(at + 1, GATE_MAX_CULPRITS);
	for (; at && culprits->all[at - 1].value < culprit.value; at--)
		if (at < GATE_MAX_CULPRITS)
			culprits->all[at] = culprits->all[at - 1];
	if (at < GATE_MAX_CULPRITS)
		culprits->all[at] = culprit;
}

double gate_excess(const struct gate *gate)
{
	return gate->value - gate->threshold - 2 * sqrt(gate->variance);
}

static void put_name(struct buf *out, const char *name)
{
	size_t size = strnlen(name, MAX_NAME_BYTES);

	while (size && (name[size] & 0xc0) == 0x80)
		size--;
	buf_printf(out, "%.*s%s", (int)size, name, name[size] ? "…" : "");
}

static void put_site(struct buf *out, struct stacks *stacks, const struct named_stack *stack)
{
	size_t site = stacks_site(stacks, stack);

	for (size_t i = site; i < MIN(stack->depth, site + SITE_FRAMES); i++) {
		const struct named_frame *named = stacks_frame(stacks, stack->frames[i]);
		const char *name = stacks_name(stacks, named->name)->text;

		buf_put_text(out, i > site ? " < " : "");
		put_name(out, name);
		if (i == site && named->frame->file && named->frame->line != UNKNOWN) {
			buf_put_text(out, " (");
			put_name(out, text_basename(named->frame->file));
			buf_printf(out, ":%" PRId64 ")", named->frame->line);
		}
		if (strcmp(name, "main") == 0)
			return;
	}
}

static json_t *culprit_to_json(struct report *report, const struct culprit *culprit)
{
	struct named_stack stack = {0};
	struct buf site = {0};
	json_t *object;

	if (culprit->key) {
		put_name(&site, culprit->key);
	} else {
		stack = stacks_read(&report->stacks, culprit->context, STACK_WHOLE);
		put_site(&site, &report->stacks, &stack);
	}
	object = json_pack("{ss? so so}", "id", culprit->key ? NULL : stack.id, "site",
			   any_text_to_json(buf_text(&site)), "value",
			   figure_to_json(culprit->value));
	buf_free(&site);
	return object;
}

static json_t *add_verdict(struct report *report, json_t *verdict)
{
	json_object_set_new(report->result, "gate", reader_allocated(report->reader, verdict));
	return json_object_get(report->result, "gate");
}

json_t *gate_answer(const struct gate *gate, struct report *report)
{
	const struct culprits *culprits = &gate->culprits;
	bool is_above = gate_excess(gate) > 0;
	json_t *at_fault = json_array();

	for (size_t i = 0; is_above && i < culprits->count &&
			   culprits->all[i].value * LEAST_PART >= culprits->all[0].value;
	     i++)
		json_array_append_new(at_fault, culprit_to_json(report, &culprits->all[i]));
	return add_verdict(report,
			   json_pack("{ss so so so so}", "verdict", is_above ? "above" : "within",
				     "value", figure_to_json(gate->value), "threshold",
				     figure_to_json(gate->threshold), "standard_error",
				     figure_to_json(sqrt(gate->variance)), "at_fault", at_fault));
}

void gate_answer_unknown(struct report *report, const char *reason, const char *hint)
{
	add_verdict(report, json_pack("{ss ss? ss?}", "verdict", "unknown", "reason", reason,
				      "hint", hint));
}

bool gate_answer_if_empty(struct report *report)
{
	json_t *empty = json_object_get(report->result, "empty");

	if (empty)
		gate_answer_unknown(report, json_string_value(json_object_get(empty, "reason")),
				    json_string_value(json_object_get(empty, "hint")));
	return empty;
}
