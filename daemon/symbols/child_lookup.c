/* The child's side of a lookup: the frames of each address, with names for people. */
#include <fnmatch.h>
#include <stdlib.h>

#include "daemon/symbols/demangle.h"
#include "daemon/symbols/sources.h"
#include "proto/base/text.h"
#include "proto/transport/mapping.h"

/* What has become of a text in one of the files, which stay mapped. */
struct known_text {
	const char *key;
	char *valid, *demangled;
	bool is_demangled;
};

static struct sources sources;
static struct table texts;

/* A copy in valid UTF-8 that fits in a frame. */
static char *valid_copy(struct slice bytes)
{
	char *valid = text_valid((struct slice){bytes.data, MIN(bytes.size, FRAME_MAX_TEXT)});
	size_t end = FRAME_MAX_TEXT;

	need_memory(valid);
	if (strlen(valid) > end) {
		while ((valid[end] & 0xc0) == 0x80)
			end--;
		valid[end] = '\0';
	}
	return valid;
}

/* A symbol may end in "@VERSION". */
static struct known_text *know(const char *text, bool is_symbol)
{
	struct known_text *known = table_insert(&texts, &text, NULL);

	need_memory(known);
	if (!known->valid)
		known->valid = valid_copy(
			(struct slice){(const uint8_t *)text, strcspn(text, is_symbol ? "@" : "")});
	return known;
}

static const char *valid(const char *text, bool is_symbol)
{
	return text ? know(text, is_symbol)->valid : NULL;
}

/* NULL unless the name is mangled. */
static const char *demangled(const char *name)
{
	struct known_text *known = name ? know(name, true) : NULL;
	struct buf out = {0};
	char *plain;

	if (!known || known->is_demangled)
		return known ? known->demangled : NULL;
	known->is_demangled = true;
	need_memory((plain = strndup(name, strcspn(name, "@"))));
	if (demangle(&out, plain, FRAME_MAX_TEXT))
		known->demangled = valid_copy((struct slice){out.data, out.size});
	need_memory(!out.failed);
	buf_free(&out);
	free(plain);
	return known->demangled;
}

/*
 * The symbol table may have a qualified name where DWARF has none, as for gcc's local C++
 * functions.
 */
static void finish_frame(struct frame *frame, bool is_outermost, uint64_t address)
{
	const char *name = demangled(frame->linkage_name);

	if (!name && is_outermost)
		name = demangled(sources_symbol(&sources, address));
	frame->linkage_name = valid(frame->linkage_name, true);
	if (!name)
		name = frame->function ? valid(frame->function, false) : frame->linkage_name;
	frame->function = name;
	frame->file = valid(frame->file, false);
}

static bool has_all_names(const struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->count; i++)
		if (!symbols->frames[i].linkage_name)
			return false;
	return symbols->count;
}

/* The symbol table names the outermost frame, and inlined frames that have no name are left out. */
static void fall_back(struct symbols *symbols, uint64_t address)
{
	struct frame outermost = FRAME_UNKNOWN;
	size_t kept = 0;

	if (symbols->count)
		outermost = symbols->frames[symbols->count - 1];
	for (size_t i = 0; i + 1 < symbols->count; i++)
		if (symbols->frames[i].linkage_name)
			symbols->frames[kept++] = symbols->frames[i];
	if (!outermost.linkage_name)
		outermost.linkage_name = sources_symbol(&sources, address);
	symbols->frames[kept] = outermost;
	symbols->count = symbols->count || outermost.linkage_name ? kept + 1 : 0;
	symbols->quality = symbols->count ? QUALITY_SYMBOL_TABLE : QUALITY_NONE;
}

static void answer(struct buf *out, uint64_t address)
{
	struct symbols symbols = {.quality = QUALITY_DEBUG_INFO};

	if (sources.files.has_info)
		symbols.count = debug_info_frames(&sources.files.info, address, symbols.frames);
	if (!has_all_names(&symbols))
		fall_back(&symbols, address);
	for (size_t i = 0; i < symbols.count; i++)
		finish_frame(&symbols.frames[i], i + 1 == symbols.count, address);
	child_code_location(&(struct coder){.out = out}, &symbols,
			    symbols.count && symbols.frames[0].function
				    ? 0
				    : sources_function_start(&sources, address));
}

/* `build_id` is NULL if the debug information was not asked for. */
static void put_summary(struct buf *out, int64_t count, const char *build_id)
{
	const struct debug_files *files = &sources.files;
	const struct build_id *missing = &files->first_missing.id;
	struct lookup_summary summary = {{.code_address = sources_code_address(&sources),
					  .is_system = sources_are_system(&sources)},
					 .count = count};
	char shared_id[BUILD_ID_TEXT_SIZE];
	struct buf fault = {0};
	struct problem problem;

	text_hex(shared_id, missing->bytes, missing->size);
	summary.lacks = build_id && !files->has_info && !sources_lack_build_id(&sources)
				? build_id
				: shared_id;
	if (debug_files_describe_fault(files, &problem)) {
		text_put_valid(&fault, slice_of_text(problem.cause));
		buf_printf(&fault, "; %s", problem.hint);
	}
	summary.fault = buf_text(&fault);
	child_code_summary(&(struct coder){.out = out}, &summary);
	buf_free(&fault);
}

/* The daemon keeps added parts for as long as they are used. */
static void mark_used_parts(void)
{
	for (size_t i = 0; i < debug_files_count(&sources.files); i++) {
		const struct debug_file *file = debug_files_at(&sources.files, i);

		if (file->is_used &&
		    fnmatch(sources.files.spare_parts, file->path, FNM_PATHNAME) == 0)
			utimensat(AT_FDCWD, file->path, NULL, 0);
	}
}

bool child_look_up(int argc, char **argv, struct buf *out)
{
	bool wants_debug_info = strcmp(argv[CHILD_ARG_JOB], JOB_DEBUG_INFO) == 0, whole;
	struct cursor in = cursor_over(mapping_of(STDIN_FILENO));
	struct buf frames = {0};
	int64_t count = 0;

	if (argc < LOOKUP_ARG_FILES)
		return false;
	texts = TABLE_OF(struct known_text);
	debug_files_init(&sources.files, argv[LOOKUP_ARG_MODULE_PATH],
			 strtoll(argv[LOOKUP_ARG_UID], NULL, 10));
	sources.files.spare_parts = argv[LOOKUP_ARG_SPARE_PARTS];
	sources_open(&sources, argv + LOOKUP_ARG_FILES, (size_t)argc - LOOKUP_ARG_FILES,
		     argv[CHILD_ARG_BUILD_ID]);
	if (wants_debug_info)
		sources_read_debug_info(&sources);
	for (; in.left && frames.size < CHILD_ENOUGH_BYTES; count++)
		answer(&frames, cursor_fixed(&in, sizeof(uint64_t)));
	mark_used_parts();
	put_summary(out, count, wants_debug_info ? argv[CHILD_ARG_BUILD_ID] : NULL);
	buf_put(out, frames.data, frames.size);
	whole = !frames.failed;
	buf_free(&frames);
	return whole;
}
