#include "proto/import/import_report.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct checking {
	struct wire_hello hello;
	struct import_batch *outcome;
	bool is_whole; /* the last batch so far ends a report */
};

bool report_is_in(struct slice content)
{
	return content.size >= WIRE_HEADER_SIZE + strlen(WIRE_MAGIC) &&
	       content.data[WIRE_HEADER_SIZE - 1] == WIRE_HELLO &&
	       memcmp(content.data + WIRE_HEADER_SIZE, WIRE_MAGIC, strlen(WIRE_MAGIC)) == 0;
}

static const char *check_batch(struct checking *checking, struct slice payload)
{
	struct import_batch *outcome = checking->outcome;
	struct wire_batch batch;
	const char *wrong = wire_get_batch(payload, &batch);

	for (bool found = true; !wrong && found;) {
		struct record record = {0};

		wrong = wire_next_record(&batch, &checking->hello.schema, &record, &found);
		if (record.memory == MEMORY_HEAP) {
			outcome->allocs = saturating_add(outcome->allocs, record.allocated.count);
			outcome->alloc_bytes =
				saturating_add(outcome->alloc_bytes, record.allocated.bytes);
		}
		record_clear(&record);
	}
	checking->is_whole = !wrong && (batch.has_status || !batch.is_totals);
	return wrong;
}

static const char *check_message(struct checking *checking, const struct wire_message *message)
{
	switch (message->type) {
	case WIRE_HELLO:
		return wire_get_hello(message->payload, &checking->hello);
	case WIRE_MODULE:
		return wire_get_module(message->payload, &(struct wire_module){0});
	case WIRE_STACK:
		return wire_get_stack(message->payload, &(struct wire_stack){0});
	case WIRE_BATCH:
		return check_batch(checking, message->payload);
	default:
		return message->type == WIRE_SYNC ? "it has a SYNC" : NULL;
	}
}

static int check(struct slice content, struct import_batch *outcome, struct problem *problem)
{
	struct checking checking = {.outcome = outcome};
	struct cursor in = cursor_over(content);
	struct wire_message message;
	const char *wrong = NULL;
	int found = 0;

	while (!wrong && (found = wire_next_message(&in, &message)) > 0)
		wrong = check_message(&checking, &message);
	if (wrong || found < 0)
		return problem_set(problem, -EINVAL, "it is not a report of the runtime%s%s",
				   wrong ? ": " : "", wrong ? wrong : "");
	return in.left || !checking.is_whole ? problem_set(problem, -ENODATA, "it is truncated")
					     : 0;
}

static void send_file(struct importer *importer, struct channel *channel, uint64_t module,
		      const char *path)
{
	int fd = binaries_open(&importer->binaries, path);

	if (fd < 0)
		return;
	channel_send_file(channel, module, fd);
	close(fd);
}

/* A --binary of the module's build serves in place of the path that the process has seen. */
static void send_module_files(struct importer *importer, struct channel *channel,
			      struct slice payload)
{
	const struct binary *binary = NULL;
	struct build_id id;
	struct wire_module module;
	char path[PATH_MAX];

	wire_get_module(payload, &module);
	id = build_id_of(module.build_id);
	snprintf(path, sizeof path, "%.*s", (int)module.path.size, (const char *)module.path.data);
	if (!binaries_of_build(&importer->binaries, &id, NULL))
		send_file(importer, channel, module.id, path);
	while ((binary = binaries_of_build(&importer->binaries, &id, binary)))
		send_file(importer, channel, module.id, binary->path);
}

/* A label of the importer's replaces one of the same key. Returns NULL, or what is wrong. */
static const char *put_renamed_hello(struct buf *out, struct slice payload,
				     const struct wire_hello *names)
{
	struct wire_hello hello = {0};

	wire_get_hello(payload, &hello);
	if (names->service.size)
		hello.service = names->service;
	for (size_t i = 0; i < names->label_count; i++) {
		size_t at = 0;

		while (at < hello.label_count &&
		       !slice_equal(hello.labels[at].key, names->labels[i].key))
			at++;
		if (at == WIRE_MAX_LABELS)
			return "it would have more than 32 labels";
		hello.labels[at] = names->labels[i];
		hello.label_count = MAX(hello.label_count, at + 1);
	}
	wire_put_hello(out, &hello);
	return NULL;
}

int import_report(struct importer *importer, struct channel *channel, struct slice content,
		  struct import_batch *outcome, struct problem *problem)
{
	const struct wire_hello *names = &importer->names;
	struct cursor in = cursor_over(content);
	struct wire_message message;
	const char *wrong = NULL;
	int rc = check(content, outcome, problem);

	if (rc < 0)
		return rc;
	wire_put_numbers(&channel->output, WIRE_RELAYED, NULL, 0);
	while (!wrong && channel_flush(channel) && wire_next_message(&in, &message) > 0) {
		if (message.type == WIRE_HELLO && (names->service.size || names->label_count))
			wrong = put_renamed_hello(&channel->output, message.payload, names);
		else if (message.type != WIRE_FILE)
			buf_put(&channel->output, message.payload.data - WIRE_HEADER_SIZE,
				WIRE_HEADER_SIZE + message.payload.size);
		if (message.type == WIRE_MODULE)
			send_module_files(importer, channel, message.payload);
	}
	if (wrong)
		return problem_set(problem, -EINVAL, "%s", wrong);
	if (channel_sync(channel) && channel->skipped.size)
		outcome->skipped = WIRE_SKIP_DUPLICATE;
	return 0;
}
