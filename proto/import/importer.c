#include "proto/import/importer.h"

#include <errno.h>
#include <unistd.h>

#include "proto/base/compressed.h"
#include "proto/formats/database.h"
#include "proto/formats/heap_dump.h"
#include "proto/formats/sanstats.h"
#include "proto/import/import_report.h"
#include "proto/import/sending.h"

#define READ_BYTES ((size_t)256 << 10)
#define SIGNATURE(text)                                   \
	{                                                 \
		(const uint8_t *)(text), sizeof(text) - 1 \
	}

void importer_init(struct importer *importer, int socket, size_t size_limit)
{
	*importer = (struct importer){.channel = {.fd = socket}, .size_limit = size_limit};
}

void importer_free(struct importer *importer)
{
	channel_close(&importer->channel);
	binaries_free(&importer->binaries);
	buf_free(&importer->inflated);
	buf_free(&importer->greeting);
	table_free(&importer->modules);
	table_free(&importer->stacks);
	buf_free(&importer->batch);
	buf_free(&importer->batches);
}

int importer_read(const struct importer *importer, int fd, struct buf *content,
		  struct problem *problem)
{
	struct stat status;
	bool is_too_large =
		fstat(fd, &status) == 0 && (size_t)status.st_size > importer->size_limit;

	buf_truncate(content, 0);
	while (!is_too_large && buf_reserve(content, READ_BYTES)) {
		ssize_t size = read(fd, content->data + content->size, READ_BYTES);

		if (!size)
			return 0;
		if (size < 0 && errno != EINTR)
			return problem_set(problem, -EIO, "%s", strerror(errno));
		content->size += (size_t)MAX(size, 0);
		is_too_large = content->size > importer->size_limit;
	}
	if (is_too_large)
		return problem_set(problem, -EFBIG, "it is larger than %zu MiB",
				   importer->size_limit >> 20);
	return problem_set(problem, -ENOMEM, "out of memory");
}

/*
 * Refuses a file of another kind. Kinds that people mistake for raw profiles get their own message.
 */
static int refuse_foreign(struct slice content, struct problem *problem)
{
	static const char text[] =
		"it is a text profile, which lacks fields; run without print_text=1";
	static const char statistics[] = "it has the runtime's statistics, but no profile yet";
	static const struct {
		struct slice start;
		const char *reason;
		int error;
	} kinds[] = {
		{SIGNATURE("\xfflprofi\x81"),
		 "it is an indexed profile; import the raw files behind it", -EINVAL},
		{SIGNATURE("\x81rforpl\xff"), "it is a profile of execution counts, not of memory",
		 -EINVAL},
		{SIGNATURE(ELFMAG), "it is an ELF file, not a profile; pass it with --binary",
		 -EINVAL},
		{SIGNATURE("Recorded MIBs"), text, -EINVAL},
		{SIGNATURE("MIB:"), text, -EINVAL},
		{SIGNATURE("Stats:"), statistics, -ENODATA},
		{SIGNATURE("MemProfiler exit stats"), statistics, -ENODATA},
	};

	if (!content.size)
		return problem_set(problem, -ENODATA, "it is empty");
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (slice_equal(
			    (struct slice){content.data, MIN(content.size, kinds[i].start.size)},
			    kinds[i].start))
			return problem_set(problem, kinds[i].error, "%s", kinds[i].reason);
	return problem_set(
		problem, -EINVAL,
		"it is neither a raw MemProf profile nor sanitizer statistics, nor a heap profile of pprof, jemalloc or gperftools");
}

static int add_own(struct importer *importer, const struct import_source *source,
		   struct problem *problem)
{
	struct import_batch outcome = {0};
	int rc;

	if (!importer->take_own)
		return problem_set(
			problem, -EINVAL,
			"it is a file of memprofd itself; give it to 'memprofctl import'");
	if ((rc = importer->take_own(importer, source, &outcome, problem)) < 0)
		return rc;
	return buf_push(&importer->batches, &outcome, sizeof outcome)
		       ? 0
		       : problem_set(problem, -ENOMEM, "out of memory");
}

int importer_add(struct importer *importer, const struct import_source *source,
		 struct import_result *result, struct problem *problem)
{
	struct import_source plain = *source;
	int rc;

	*result = (struct import_result){
		.first_batch = BUF_COUNT(&importer->batches, struct import_batch)};
	if (compressed_is_in(source->content)) {
		buf_truncate(&importer->inflated, 0);
		if ((rc = compressed_read(&importer->inflated, source->content,
					  importer->size_limit, problem)) < 0)
			return rc;
		plain.content = (struct slice){importer->inflated.data, importer->inflated.size};
	}
	if (database_is_in(plain.content) || report_is_in(plain.content))
		rc = add_own(importer, &plain, problem);
	else if (sanstats_is_in(plain.content))
		rc = import_sanstats(importer, &plain, result, problem);
	else if (raw_is_in(plain.content))
		rc = import_raw(importer, &plain, result, problem);
	else if (jemalloc_is_in(plain.content))
		rc = import_dump(importer, &plain, jemalloc_read, result, problem);
	else if (gperftools_is_in(plain.content))
		rc = import_dump(importer, &plain, gperftools_read, result, problem);
	else if (pprof_is_in(plain.content))
		rc = import_dump(importer, &plain, pprof_read, result, problem);
	else
		rc = refuse_foreign(plain.content, problem);
	result->batch_count =
		BUF_COUNT(&importer->batches, struct import_batch) - result->first_batch;
	return rc;
}

static void sum_up(struct import_result *result, const struct import_batch *batches)
{
	bool any_is_new = false;

	for (size_t i = 0; i < result->batch_count; i++) {
		const struct import_batch *batch = &batches[result->first_batch + i];

		result->skipped = MAX(result->skipped, batch->skipped);
		if (batch->skipped)
			continue;
		any_is_new = true;
		result->allocs = saturating_add(result->allocs, batch->allocs);
		result->alloc_bytes = saturating_add(result->alloc_bytes, batch->alloc_bytes);
		result->checks = saturating_add(result->checks, batch->checks);
	}
	if (any_is_new)
		result->skipped = 0;
}

bool importer_finish(struct importer *importer, struct import_result *results, size_t count)
{
	struct import_batch *batches = BUF_ITEMS(&importer->batches, struct import_batch);
	const struct buf *skipped = &importer->channel.skipped;

	if (!channel_sync(&importer->channel))
		return false;
	for (size_t i = 0; i < BUF_COUNT(skipped, struct channel_skip); i++) {
		struct channel_skip skip = BUF_ITEMS(skipped, struct channel_skip)[i];

		if (skip.batch - 1 < BUF_COUNT(&importer->batches, struct import_batch))
			batches[skip.batch - 1].skipped = (enum wire_skip)skip.reason;
	}
	for (size_t i = 0; i < count; i++)
		sum_up(&results[i], batches);
	return true;
}
