#include "proto/formats/dwarf_functions.h"

#include <dwarf.h>

#include "proto/base/spans.h"

/* An inlined call leads to its abstract function, and that to a declaration. Loops are damage. */
#define MAX_REFERENCES 16

struct indexing {
	struct function_index *index;
	const struct buf *code;
	uint32_t number; /* that the next scope gets */
};

static struct function_scope *scope_numbered(const struct function_index *index, uint64_t number)
{
	return number ? &BUF_ITEMS(&index->scopes, struct function_scope)[number - 1] : NULL;
}

static void add_range(void *argument, uint64_t low, uint64_t high)
{
	const struct indexing *indexing = argument;

	if (spans_find(indexing->code, low))
		spans_add(&indexing->index->spans, low, high, indexing->number, indexing->number);
}

/* Returns the scope's number, or 0 for a function that has no live code. */
static uint32_t add_scope(struct indexing *indexing, const struct dwarf_entry *entry,
			  uint64_t offset, uint32_t caller)
{
	struct function_index *index = indexing->index;
	size_t before = index->spans.size;
	struct function_scope scope;

	dwarf_each_range(index->unit, entry, add_range, indexing);
	/* gcc can give an inlined call no range, although a call within it has one. */
	if (index->spans.size == before && !caller)
		return 0;
	scope = (struct function_scope){offset,
					caller,
					{(uint32_t)entry->at[AT_CALL_FILE].number,
					 (uint32_t)entry->at[AT_CALL_LINE].number,
					 (uint32_t)entry->at[AT_CALL_COLUMN].number}};
	need_memory(buf_push(&index->scopes, &scope, sizeof scope));
	return indexing->number++;
}

/* Functions can be nested anywhere: in namespaces, classes and other functions. */
void function_index_read(struct function_index *index, struct dwarf_unit *unit,
			 const struct buf *code)
{
	struct cursor in = dwarf_unit_cursor(unit, unit->first_entry);
	struct indexing indexing = {index, code, 1};
	struct buf enclosing = {0};
	struct dwarf_entry entry;
	uint32_t current = 0;

	*index = (struct function_index){.unit = unit};
	while (in.left) {
		uint64_t offset = dwarf_unit_offset(unit, &in);
		uint32_t inner = current;

		if (!dwarf_read_entry(unit, &in, true, &entry))
			break;
		if (entry.tag == DW_TAG_subprogram) {
			inner = add_scope(&indexing, &entry, offset, 0);
		} else if (entry.tag == DW_TAG_inlined_subroutine && current) {
			inner = add_scope(&indexing, &entry, offset, current);
		} else if (!entry.tag && enclosing.size) {
			enclosing.size -= sizeof current;
			memcpy(&current, enclosing.data + enclosing.size, sizeof current);
		}
		if (entry.has_children) {
			need_memory(buf_push(&enclosing, &current, sizeof current));
			current = inner;
		}
	}
	buf_free(&enclosing);
	need_memory(!index->spans.failed);
	spans_sort(&index->spans);
}

void function_index_free(struct function_index *index)
{
	buf_free(&index->scopes);
	buf_free(&index->spans);
}

struct function_scope *function_index_find(const struct function_index *index, uint64_t address)
{
	const struct span *span = spans_find(&index->spans, address);

	return span ? scope_numbered(index, span->value) : NULL;
}

struct function_scope *function_index_caller(const struct function_index *index,
					     const struct function_scope *scope)
{
	return scope_numbered(index, scope->caller);
}

void function_index_name(const struct function_index *index, const struct function_scope *scope,
			 struct frame *frame)
{
	struct dwarf_unit *unit = index->unit;
	struct dwarf_value next = {scope->offset - unit->offset, DW_FORM_ref8};
	struct dwarf_value line = {0};
	struct dwarf_entry entry;

	for (size_t i = 0; i < MAX_REFERENCES && (unit = dwarf_follow(unit, next, &entry)); i++) {
		if (!frame->function)
			frame->function = dwarf_text(unit, entry.at[AT_NAME]);
		if (!frame->linkage_name)
			frame->linkage_name = dwarf_text(unit, entry.at[AT_LINKAGE_NAME]);
		if (!line.form)
			line = entry.at[AT_DECL_LINE];
		next = entry.at[AT_ORIGIN];
	}
	if (!frame->linkage_name)
		frame->linkage_name = frame->function;
	frame->declaration_line = line.number ? saturate(line.number) : UNKNOWN;
}
