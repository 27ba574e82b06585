#include "daemon/query/engine/flaws.h"

#include "daemon/query/engine/top.h"
#include "proto/base/hash.h"

#define MODULES_NAMED 12

struct unnamed_module {
	struct hash128 key;
	const char *name;
	size_t count; /* of stacks */
};

void flaws_init(struct flaws *flaws)
{
	*flaws = (struct flaws){.modules = TABLE_OF(struct unnamed_module)};
}

void flaws_free(struct flaws *flaws)
{
	id_map_free(&flaws->contexts);
	table_free(&flaws->modules);
}

static bool note_module(struct flaws *flaws, const char *name)
{
	struct hash128 key = hash128(name, strlen(name));
	struct unnamed_module *module = table_insert(&flaws->modules, &key, NULL);

	if (!module)
		return false;
	module->name = name;
	module->count++;
	return true;
}

bool flaws_note(struct flaws *flaws, int64_t context, bool cut,
		const struct stored_module *unnamed_in)
{
	if (!(cut || unnamed_in) || id_map_get(&flaws->contexts, context))
		return true;
	flaws->cut_count += cut;
	return id_map_set(&flaws->contexts, context, true) &&
	       (!unnamed_in || note_module(flaws, unnamed_in->name));
}

void flaws_warn_of_stacks(const struct flaws *flaws, json_t *warnings)
{
	if (flaws->cut_count)
		json_array_append_new(
			warnings,
			json_sprintf("%zu %s cut short: the outer frames are not known",
				     flaws->cut_count,
				     flaws->cut_count == 1 ? "stack was" : "stacks were"));
	if (flaws->saw_overflow)
		json_array_append_new(
			warnings,
			json_string(OVERFLOW_NAME
				    " holds the allocations of all contexts beyond a limit"));
}

static int by_count(const void *left, const void *right, void *argument UNUSED)
{
	const struct unnamed_module *a = left, *b = right;

	return a->count != b->count ? ORDER(b->count, a->count) : strcmp(a->name, b->name);
}

/* A library with a version after ".so" nearly always comes from a package. */
static bool is_packaged(const struct unnamed_module *module)
{
	return strstr(module->name, ".so.");
}

static json_t *warn_of_modules(struct buf *modules, bool are_packaged)
{
	struct unnamed_module *all = BUF_ITEMS(modules, struct unnamed_module);
	size_t count = BUF_COUNT(modules, struct unnamed_module), stacks = 0;
	size_t named = top_sort(all, count, sizeof *all, MODULES_NAMED, by_count, NULL);
	struct buf names = {0};
	json_t *warning;

	for (size_t i = 0; i < count; i++)
		stacks += all[i].count;
	for (size_t i = 0; i < named; i++)
		buf_printf(&names, "%s%s", i ? ", " : "", all[i].name);
	if (count > named)
		buf_printf(&names, " and %zu more", count - named);
	warning = json_sprintf(
		"%zu %s in code without symbols, as in %s; %s", stacks,
		stacks == 1 ? "stack allocates" : "stacks allocate", buf_text(&names),
		are_packaged
			? "set debuginfod, or install the debug package and run 'memprofctl symbols add' on the library"
			: "give the unstripped file or its debug file to 'memprofctl symbols add', or set debuginfod");
	buf_free(&names);
	return warning;
}

void flaws_warn_of_symbols(const struct flaws *flaws, json_t *warnings)
{
	for (int packaged = 0; packaged <= 1; packaged++) {
		struct buf modules = {0};

		TABLE_FOREACH (struct unnamed_module, module, &flaws->modules)
			if (is_packaged(module) == packaged)
				buf_put(&modules, module, sizeof *module);
		if (modules.size)
			json_array_append_new(warnings, warn_of_modules(&modules, packaged));
		buf_free(&modules);
	}
}
