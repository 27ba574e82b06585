#include <errno.h>
#include <inttypes.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/commands/file_list.h"
#include "client/ctl/commands/option_list.h"
#include "client/ctl/inspect/build_places.h"
#include "client/ctl/print/grid.h"
#include "client/ctl/print/human.h"
#include "proto/base/hash.h"
#include "proto/formats/indexed.h"
#include "proto/transport/mapping.h"

enum verdict {
	MATCHING,
	CALLERS_CHANGED,
	SITE_CHANGED,
	VERDICT_COUNT,
};

static const struct {
	const char *key, *title;
} verdicts[VERDICT_COUNT] = {
	{"matching", "Every frame matches"},
	{"callers_changed", "A caller has changed"},
	{"site_changed", "The allocation has changed"},
};

struct amount {
	int64_t contexts, bytes, cold_bytes;
};

/* A function that has changed, with the contexts in which it is the innermost frame to differ. */
struct culprit {
	uint64_t key;
	struct amount amount;
};

/* One call of operator new in the profiled build. */
struct allocation_call {
	uint64_t key;
	int64_t bytes, cold_bytes;
};

struct checking {
	const struct request *request;
	struct build_places build;
	struct amount total, by_verdict[VERDICT_COUNT];
	struct table culprits, calls;
	bool failed;
};

static const struct command_option options[] = {
	{"binary", "PATH",
	 "the newer executable, a library or debug file, or a directory of them; may be repeated",
	 0},
	JSON_OPTION,
	{0},
};

static void add_amount(struct amount *amount, const struct mib *mib, const struct request *request)
{
	int64_t bytes = MAX(mib->TotalSize, 0);

	amount->contexts++;
	amount->bytes = saturating_add(amount->bytes, bytes);
	if (mib_classify(mib, &request->thresholds) == CLASS_COLD)
		amount->cold_bytes = saturating_add(amount->cold_bytes, bytes);
}

static void note_call(struct checking *checking, const struct heap_frame *frames, size_t depth,
		      const struct mib *mib)
{
	struct allocation_call *call;
	struct amount amount = {0};
	uint64_t key = 0;

	for (size_t i = 0; i < depth && (!i || frames[i - 1].inlined); i++)
		key = hash64(&frames[i].place, sizeof frames[i].place, key);
	if (!(call = table_insert(&checking->calls, &key, NULL))) {
		checking->failed = true;
		return;
	}
	add_amount(&amount, mib, checking->request);
	call->bytes = saturating_add(call->bytes, amount.bytes);
	call->cold_bytes = saturating_add(call->cold_bytes, amount.cold_bytes);
}

/* Clang hints a call for all its callers, unless it can clone the functions in between. */
static int64_t cold_bytes_at_shared_calls(const struct checking *checking)
{
	int64_t bytes = 0;

	TABLE_FOREACH (struct allocation_call, call, &checking->calls)
		if (call->cold_bytes < call->bytes)
			bytes = saturating_add(bytes, call->cold_bytes);
	return bytes;
}

static void check_context(void *argument, const struct heap_frame *frames, size_t depth,
			  const struct mib *mib)
{
	struct checking *checking = argument;
	enum verdict verdict = MATCHING;
	size_t matching = 0;

	while (matching < depth && build_places_has(&checking->build, frames[matching].place))
		matching++;
	if (matching < depth) {
		struct culprit *culprit =
			table_insert(&checking->culprits, &frames[matching].place.function, NULL);

		verdict = matching ? CALLERS_CHANGED : SITE_CHANGED;
		checking->failed |= !culprit;
		if (culprit)
			add_amount(&culprit->amount, mib, checking->request);
	}
	note_call(checking, frames, depth, mib);
	add_amount(&checking->total, mib, checking->request);
	add_amount(&checking->by_verdict[verdict], mib, checking->request);
}

static json_t *amount_to_json(const struct amount *amount)
{
	return json_pack("{sI sI sI}", "contexts", (json_int_t)amount->contexts, "bytes",
			 (json_int_t)amount->bytes, "cold_bytes", (json_int_t)amount->cold_bytes);
}

static int by_bytes(const void *left, const void *right, void *unused UNUSED)
{
	const struct culprit *a = left, *b = right;

	return a->amount.bytes != b->amount.bytes ? ORDER(b->amount.bytes, a->amount.bytes)
						  : ORDER(a->key, b->key);
}

static json_t *answer_to_json(struct checking *checking)
{
	json_t *answer = json_pack("{so}", "total", amount_to_json(&checking->total)),
	       *rows = json_array();
	size_t count = checking->culprits.count, limit = (size_t)checking->request->limit;

	for (size_t i = 0; i < VERDICT_COUNT; i++)
		json_object_set_new(answer, verdicts[i].key,
				    amount_to_json(&checking->by_verdict[i]));
	table_sort(&checking->culprits, by_bytes, NULL);
	for (size_t i = 0; i < count && (!limit || i < limit); i++) {
		const struct culprit *culprit = table_at(&checking->culprits, i);
		json_t *row = json_pack("{so ss?}", "guid",
					json_sprintf("0x%016" PRIx64, culprit->key), "function",
					build_places_function(&checking->build, culprit->key));

		json_object_update_new(row, amount_to_json(&culprit->amount));
		json_array_append_new(rows, row);
	}
	json_object_set_new(answer, "needs_cloning_bytes",
			    json_integer(cold_bytes_at_shared_calls(checking)));
	json_object_set_new(answer, "row_count", json_integer((json_int_t)count));
	json_object_set_new(answer, "rows", rows);
	return answer;
}

static void add_amount_columns(struct grid *grid)
{
	grid_column(grid, "CONTEXTS", COLUMN_RIGHT);
	grid_column(grid, "BYTES", COLUMN_RIGHT);
	grid_column(grid, "SHARE", COLUMN_RIGHT);
	grid_column(grid, "COLD", COLUMN_RIGHT);
}

static void add_amount_cells(struct grid *grid, json_t *amount, json_t *answer)
{
	int64_t bytes = number_at(amount, "bytes");

	grid_cell(grid, human_count(number_at(amount, "contexts")).text);
	grid_cell(grid, human_bytes(bytes).text);
	grid_cell(grid,
		  human_percent(bytes, number_at(json_object_get(answer, "total"), "bytes")).text);
	grid_cell(grid, human_bytes(number_at(amount, "cold_bytes")).text);
}

static void print_culprits(json_t *answer)
{
	json_t *rows = json_object_get(answer, "rows"), *row;
	struct grid grid = {0};
	struct buf name = {0};
	size_t index;

	add_amount_columns(&grid);
	grid_function_column(&grid, "CHANGED FUNCTION");
	json_array_foreach (rows, index, row) {
		add_amount_cells(&grid, row, answer);
		if (text_at(row, "function"))
			buf_put_text(&name, text_at(row, "function"));
		else
			buf_printf(&name, "%s (in no --binary)", text_at(row, "guid"));
		grid_cell_from(&grid, &name);
	}
	rows_print(&(struct listing){NULL, answer, grid, json_array_size(rows)});
	buf_free(&name);
}

static void print_answer(json_t *answer)
{
	struct grid grid = {0};

	grid_column(&grid, "IN THIS BUILD", COLUMN_LEFT);
	add_amount_columns(&grid);
	for (size_t i = 0; i < VERDICT_COUNT; i++) {
		grid_cell(&grid, verdicts[i].title);
		add_amount_cells(&grid, json_object_get(answer, verdicts[i].key), answer);
	}
	grid_print(&grid);
	if (number_at(answer, "needs_cloning_bytes"))
		printf("\n%s of the cold bytes share their call of new with memory that is not cold.\n"
		       "Clang hints those only where link-time optimization can clone their callers.\n",
		       human_bytes(number_at(answer, "needs_cloning_bytes")).text);
	if (number_at(answer, "row_count")) {
		putchar('\n');
		print_culprits(answer);
	}
}

static int check_profile(const struct invocation *invocation, struct checking *checking)
{
	const char *path = invocation->operands[0];
	int fd = mapping_open(path), rc;
	struct slice content = mapping_of(fd);
	struct problem problem, named;
	json_t *answer;

	if (fd < 0)
		return fail("%s: %s", path, strerror(errno));
	close(fd);
	rc = indexed_read(content, check_context, checking, &problem);
	mapping_free(content);
	if (rc < 0) {
		problem_describe(&named, "%.300s: %.200s", path, problem.cause);
		problem_hint(&named, "give a file from 'memprofctl export --format memprof'");
		return fail_with(EXIT_FAILED, &named);
	}
	if (checking->failed || !(answer = answer_to_json(checking)))
		return fail("out of memory");
	(invocation_option(invocation, "json") ? print_json : print_answer)(answer);
	json_decref(answer);
	return EXIT_DONE;
}

static int run_check(struct invocation *invocation)
{
	struct checking checking = {&invocation->request, .culprits = TABLE_OF(struct culprit),
				    .calls = TABLE_OF(struct allocation_call)};
	struct binaries binaries = {0};
	int status = EXIT_FAILED;
	struct problem problem;
	char **paths;

	if (invocation->operand_count != 1 || !invocation_option(invocation, "binary"))
		return fail_usage(invocation->command,
				  "name one profile, and the build with --binary");
	if (!(paths = option_list(invocation, "binary")))
		return fail("out of memory");
	if (file_list_add_binaries(&binaries, paths))
		status = build_places_read(&checking.build, &binaries, &problem)
				 ? check_profile(invocation, &checking)
				 : fail_with(EXIT_FAILED, &problem);
	build_places_free(&checking.build);
	table_free(&checking.culprits);
	table_free(&checking.calls);
	binaries_free(&binaries);
	free(paths);
	return status;
}

COMMAND(check) = {
	.name = "check",
	.topic = TOPIC_ASK,
	.reach = REACH_SENDS,
	.operands = "PROFILE",
	.summary = "say how much of clang's profile still matches a newer build",
	.description =
		"Compares an indexed profile with the debug information of a build. A frame\n"
		"matches if its function still has code at its line offset and column. Clang\n"
		"gives no hint where the allocation has changed, and cannot tell contexts apart\n"
		"by a caller that has changed. This command needs no daemon.",
	.example = "memprofctl check api.memprof --binary build/api",
	.takes = TAKES_LIMIT | TAKES_THRESHOLDS,
	.options = options,
	.run = run_check,
};
