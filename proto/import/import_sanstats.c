/* Sends a file of sanitizer statistics. */
#include <limits.h>
#include <stdio.h>

#include "proto/base/text.h"
#include "proto/formats/sanstats.h"
#include "proto/import/sending.h"

/*
 * The file names its modules only by path. A path is relative if the program was started by a
 * relative path, so it is also tried beside the file.
 */
static const struct binary *find_binary(struct binaries *binaries, const char *module,
					const char *path)
{
	const struct binary *binary = binaries_named(binaries, module);
	char beside[PATH_MAX];

	if (binary || (binary = binaries_add(binaries, module)) || module[0] == '/')
		return binary;
	snprintf(beside, sizeof beside, "%.*s%s", (int)(text_basename(path) - path), path, module);
	return binaries_add(binaries, beside);
}

/* Two runs often write the same bytes, so the digest also covers the file's name and time. */
static struct hash128 digest_of(const struct import_source *source)
{
	const char *name = text_basename(source->path);
	struct hash128 time = {(uint64_t)source->modified.tv_sec,
			       (uint64_t)source->modified.tv_nsec};

	return digest_join(hash128(source->content.data, source->content.size),
			   digest_join(hash128(name, strlen(name)), time));
}

/* Sends the first module's entries, or as many as fit in a batch. Returns how many were sent. */
static size_t send_module(struct importer *importer, struct import_series *series,
			  const struct sanstats_entry *entries, size_t count, struct hash128 digest,
			  struct import_result *result)
{
	const char *path = count ? entries[0].module : "";
	const struct binary *binary =
		count ? find_binary(&importer->binaries, path, series->source->path) : NULL;
	struct build_id id = binary ? binary->id : elf_content_id(slice_of_text(path));
	struct import_batch batch = {0};
	struct wire_stack stack = {.depth = 1};
	size_t sent = 0;

	if (!series->build_id.size && binary)
		series->build_id = id;
	series->program = binaries_of_build(&importer->binaries, &series->build_id, NULL);
	result->lacks_binary |= count && !binary;
	sending_begin(importer, series, 1, series->source->time_ms, digest);
	for (; sent < MIN(count, WIRE_MAX_RECORDS) && entries[sent].module == path; sent++) {
		stack.frames[0].module = sending_module(
			importer, (struct wire_module){.build_id = build_id_bytes(&id),
						       .path = slice_of_text(path)});
		stack.frames[0].address = entries[sent].address;
		wire_put_checks(&importer->batch, sending_stack(importer, &stack),
				&entries[sent].checks);
		batch.checks = saturating_add(batch.checks, entries[sent].checks.count);
	}
	sending_end(importer, &batch);
	return sent;
}

int import_sanstats(struct importer *importer, const struct import_source *source,
		    struct import_result *result, struct problem *problem)
{
	struct import_series series = {.source = source};
	struct hash128 digest = digest_of(source);
	struct buf entries = {0};
	int rc = sanstats_read(&entries, source->content, problem);
	size_t count = BUF_COUNT(&entries, struct sanstats_entry), next = 0;

	while (rc == 0 && !importer->channel.error) {
		next += send_module(
			importer, &series,
			count ? BUF_ITEMS(&entries, struct sanstats_entry) + next : NULL,
			count - next, digest_join(digest, (struct hash128){next, 0}), result);
		if (next == count)
			break;
	}
	buf_free(&entries);
	return rc;
}
