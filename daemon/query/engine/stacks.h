/* Contexts as lists of named frames, with the request's --skip and --focus. One for each report. */
#pragma once

#include "daemon/query/engine/flaws.h"
#include "daemon/query/engine/wrappers.h"
#include "proto/base/hash.h"

struct named_frame {
	const struct stored_location *location;
	const struct frame *frame;
	uint32_t name;		   /* for stacks_name */
	uint16_t left_in_location; /* itself and the frames that it is inlined into */
	bool lacks_symbol;
	uint8_t asked, is; /* sets of enum trait, worked out when first needed */
	uint8_t wrapper;   /* enum wrapper, likewise */
};

struct function_name {
	struct hash128 key;
	char *text;
	char *label; /* of stacks_label, or NULL until it is needed */
	/* The verdict on the last of its frames to be judged, and a hash of where that frame is. */
	enum wrapper wrapper;
	uint64_t judged_place;
};

struct stacks {
	struct reader *reader;
	const struct request *request;
	struct table names;
	struct id_map locations;
	struct buf frames, current, text;
	struct buf
		frame_names; /* the name of each frame again, packed for loops over many stacks */
	struct wrappers wrappers;
	struct flaws flaws;
	bool is_selecting; /* the stacks being read may not be in the answer, so no flaw is noted */
};

/* Innermost first, without the frames that are skipped. Valid until the next one is read. */
struct named_stack {
	char id[CONTEXT_ID_SIZE];
	bool cut;
	bool recorded;		/* if false, its only frame is a placeholder */
	size_t depth;		/* at least 1, unless the reader has failed */
	const uint32_t *frames; /* for stacks_frame */
};

enum stack_reading {
	STACK_WHOLE = 0,
	STACK_SITE_ONLY = 1,	    /* frames after the first may be left out */
	STACK_WITHOUT_WRAPPERS = 2, /* unless the request keeps them */
};

/* Exports have whole stacks, unless the request asks for those of the page. */
static inline unsigned stacks_exported(const struct stacks *stacks)
{
	return stacks->request->skip_wrappers ? STACK_WITHOUT_WRAPPERS : STACK_WHOLE;
}

/* `wrappers` is that setting, or NULL. */
void stacks_init(struct stacks *stacks, struct reader *reader, const struct request *request,
		 const char *wrappers);
void stacks_free(struct stacks *stacks);

struct named_stack stacks_read(struct stacks *stacks, int64_t context, unsigned how);

/* Appends the stack's names as uint32_t, outermost first, and returns their number. */
uint32_t stacks_put_names(struct stacks *stacks, int64_t context, unsigned how, struct buf *names);

/* The index of the allocation site: the first frame that is not a skipped wrapper. */
size_t stacks_site(struct stacks *stacks, const struct named_stack *stack);
bool stacks_in_focus(struct stacks *stacks, int64_t context);

/* A name as the page shows it: without arguments, and with control characters spelt out. */
const char *stacks_label(struct stacks *stacks, uint32_t name);

/* Whether a search finds the name: its label contains the text, or it is the text, in any case. */
bool stacks_name_has(struct stacks *stacks, uint32_t name, const char *text);

/* Returns the index of a name, and adds the name if it is new. */
uint32_t stacks_intern(struct stacks *stacks, const char *text);

/* Valid until the next stack is read. */
static inline struct named_frame *stacks_frame(const struct stacks *stacks, uint32_t index)
{
	return BUF_ITEMS(&stacks->frames, struct named_frame) + index;
}

/* A function's name, which is the same in every build. Without symbols it is MODULE+ADDRESS. */
static inline const struct function_name *stacks_name(const struct stacks *stacks, uint32_t name)
{
	return table_at(&stacks->names, name);
}

static inline uint32_t stacks_name_of(const struct stacks *stacks, uint32_t index)
{
	return BUF_ITEMS(&stacks->frame_names, uint32_t)[index];
}
