/*
 * The units and entries of DWARF 2 to 5. Every offset in the file is checked.
 *
 * Debian 12's libdw cannot do this job: it reads neither .dwp nor zstd, opens .dwo files by itself,
 * and merges the line rows of discarded functions with those of live ones.
 */
#pragma once

#include "proto/formats/elf_unpack.h"

enum dwarf_section {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_STR,
	DWARF_STR_OFFSETS,
	DWARF_RNGLISTS,
	/* A split unit takes the rest from its skeleton's file. */
	DWARF_LINE,
	DWARF_LINE_STR,
	DWARF_ADDR,
	DWARF_RANGES,
	DWARF_SECTION_COUNT
};

/* The DWARF of a module, of dwz's shared file, or of one split unit. */
struct dwarf_file {
	struct slice sections[DWARF_SECTION_COUNT];
	struct buf units; /* struct dwarf_unit, by their offsets */
	struct dwarf_file *shared;
	const char **damage; /* where faults are noted */
};

/* An attribute, before any table has been consulted. Its form is 0 if the entry lacks it. */
struct dwarf_value {
	uint64_t number;
	unsigned form;
};

enum dwarf_attribute {
	AT_OTHER,
	AT_NAME,
	AT_LINKAGE_NAME,
	AT_DECL_LINE,
	AT_ORIGIN, /* the abstract origin, or the specification */
	AT_LOW_PC,
	AT_HIGH_PC,
	AT_RANGES,
	AT_CALL_FILE,
	AT_CALL_LINE,
	AT_CALL_COLUMN,
	AT_COMP_DIR,
	AT_STMT_LIST,
	AT_DWO_NAME,
	AT_DWO_ID,
	AT_ADDR_BASE,
	AT_STR_OFFSETS_BASE,
	AT_RNGLISTS_BASE,
	AT_GNU_RANGES_BASE,
	AT_COUNT
};

struct dwarf_entry {
	uint64_t tag; /* 0 ends a list of children */
	bool has_children;
	struct dwarf_value at[AT_COUNT];
};

struct dwarf_unit {
	struct dwarf_file *file;
	uint64_t offset, first_entry, end, abbrev_offset;
	uint8_t version, type, address_size, offset_size;
	uint64_t dwo_id;
	/* From the unit's own entry, once dwarf_unit_root has read it. */
	bool has_bases;
	uint64_t base_address, addr_base, str_offsets_base, rnglists_base, ranges_base;
	struct buf abbreviations, specifications;
};

/* Reads the sections ".debug_NAME" + `suffix`. See elf_debug_section for `blocks`. */
void dwarf_file_read_sections(struct dwarf_file *file, struct slice elf, const char *suffix,
			      struct buf *blocks);

/* Reads the headers of the units, once the sections are set. Type units are left out. */
void dwarf_file_list_units(struct dwarf_file *file);
void dwarf_file_free(struct dwarf_file *file);

/* The bytes that an initial length covers. The length tells 32-bit DWARF from 64-bit. */
struct cursor dwarf_take_contribution(struct cursor *in, uint8_t *offset_size);
int64_t dwarf_signed(struct cursor *in);

/* The text at an offset, or NULL if it is empty or has no end. */
const char *dwarf_text_at(struct slice section, uint64_t offset);

/* Reads the unit's own entry. False if it is damaged. */
bool dwarf_unit_root(struct dwarf_unit *unit, struct dwarf_entry *root);

/* Frees what reading entries has cached. The unit stays usable. */
void dwarf_unit_forget(struct dwarf_unit *unit);

/* A cursor over the unit's entries, from an offset in the section; and that offset again. */
struct cursor dwarf_unit_cursor(const struct dwarf_unit *unit, uint64_t offset);
uint64_t dwarf_unit_offset(const struct dwarf_unit *unit, const struct cursor *in);

/* Reads one entry. With `only_code`, attributes are read only if it has addresses. */
bool dwarf_read_entry(struct dwarf_unit *unit, struct cursor *in, bool only_code,
		      struct dwarf_entry *entry);
struct dwarf_value dwarf_read_value(const struct dwarf_unit *unit, struct cursor *in,
				    uint64_t form);

/* Reads the entry that a reference leads to. Returns its unit, or NULL. */
struct dwarf_unit *dwarf_follow(struct dwarf_unit *unit, struct dwarf_value reference,
				struct dwarf_entry *entry);

/* NULL unless the value is a text that is at hand and not empty. */
const char *dwarf_text(const struct dwarf_unit *unit, struct dwarf_value value);

/* Visits each range of an entry's addresses. `high` is not in the range. */
typedef void dwarf_range_visitor(void *argument, uint64_t low, uint64_t high);
void dwarf_each_range(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
		      dwarf_range_visitor *visit, void *argument);
uint64_t dwarf_address(const struct dwarf_unit *unit, struct dwarf_value value);
