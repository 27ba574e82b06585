#include "client/ctl/inspect/build_places.h"

#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/import/debug_files.h"

struct known_place {
	struct source_place key;
};

struct known_function {
	uint64_t key;
	char *name;
};

/* By the address of the name, within the file being read. */
struct known_guid {
	const uint8_t *key;
	uint64_t guid;
};

struct walk {
	struct build_places *build;
	struct debug_files files;
	bool failed;
};

static uint64_t note_function(struct walk *walk, const struct frame *frame)
{
	bool added = false;
	struct known_guid *known = table_insert(&walk->build->guids, &frame->linkage_name, &added);
	struct known_function *function;

	walk->failed |= !known;
	if (!known || !added)
		return known ? known->guid : 0;
	known->guid = function_guid(slice_of_text(frame->linkage_name));
	function = table_insert(&walk->build->functions, &known->guid, NULL);
	if (function && !function->name)
		function->name = text_valid(
			slice_of_text(frame->function ? frame->function : frame->linkage_name));
	walk->failed |= !function || !function->name;
	return known->guid;
}

static void note_address(void *argument, uint64_t address)
{
	struct frame frames[MAX_INLINE_DEPTH];
	struct walk *walk = argument;
	size_t count = debug_info_frames(&walk->files.info, address, frames);

	for (const struct frame *frame = frames; frame < frames + count; frame++) {
		struct source_place place;

		if (!frame->linkage_name)
			continue;
		place = source_place_of(note_function(walk, frame), frame);
		walk->failed |= !table_insert(&walk->build->places, &place, NULL);
		/* A profile without columns matches by line. */
		place.column = 0;
		walk->failed |= !table_insert(&walk->build->places, &place, NULL);
	}
}

static bool read_binary(struct build_places *build, const char *path)
{
	struct walk walk = {.build = build};

	debug_files_init(&walk.files, path, UNKNOWN);
	if (debug_files_read(&walk.files, debug_files_add(&walk.files, path)))
		debug_info_each_address(&walk.files.info, note_address, &walk);
	table_free(&build->guids);
	debug_files_free(&walk.files);
	return !walk.failed;
}

bool build_places_read(struct build_places *build, const struct binaries *binaries,
		       struct problem *problem)
{
	static const struct problem no_debug_info = {
		"no --binary has debug information",
		"give an unstripped build or its debug file, compiled with -g or with "
		"-gmlt -fdebug-info-for-profiling"};

	*build =
		(struct build_places){TABLE_OF(struct known_place), TABLE_OF(struct known_function),
				      TABLE_OF(struct known_guid)};
	for (size_t i = 0; i < BUF_COUNT(&binaries->all, struct binary); i++)
		if (!read_binary(build, BUF_ITEMS(&binaries->all, struct binary)[i].path))
			return problem_set(problem, false, "out of memory");
	*problem = no_debug_info;
	return build->places.count;
}

void build_places_free(struct build_places *build)
{
	TABLE_FOREACH (struct known_function, function, &build->functions)
		free(function->name);
	table_free(&build->functions);
	table_free(&build->places);
}

bool build_places_has(const struct build_places *build, struct source_place place)
{
	place.line_offset = (uint16_t)place.line_offset;
	return table_find(&build->places, &place);
}

const char *build_places_function(const struct build_places *build, uint64_t guid)
{
	const struct known_function *function = table_find(&build->functions, &guid);

	return function ? function->name : NULL;
}
