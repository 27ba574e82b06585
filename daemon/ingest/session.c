#include "daemon/ingest/session.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/ingest/dumps.h"
#include "daemon/ingest/imports.h"
#include "daemon/ingest/processes.h"
#include "proto/base/clock.h"

#define LOG_ONE_IN 4096
#define MAX_WAITING_FILES 1024

static const char no_memory[] = "out of memory";

struct waiting_file {
	const struct module *module;
	int fd;
};

void session_init(struct session *session, struct ingest *ingest, const struct ucred *peer)
{
	*session = (struct session){ingest,
				    *peer,
				    .offered_table = -1,
				    .offered_rollup = -1,
				    .modules = definitions_new(),
				    .stacks = definitions_new()};
}

size_t session_bytes(const struct session *session)
{
	return session->replies.capacity + definitions_bytes(&session->modules) +
	       definitions_bytes(&session->stacks) + dump_change_bytes(&session->dump);
}

size_t session_descriptors(const struct session *session)
{
	return BUF_COUNT(&session->unclaimed_fds, int) +
	       BUF_COUNT(&session->waiting_files, struct waiting_file);
}

static const char *over_limit(_Atomic int64_t *counter, const char *wrong)
{
	++*counter;
	return wrong;
}

static void forget_greeting(struct ingest *ingest, struct session *session)
{
	for (size_t i = 0; i < BUF_COUNT(&session->waiting_files, struct waiting_file); i++)
		close(BUF_ITEMS(&session->waiting_files, struct waiting_file)[i].fd);
	buf_free(&session->waiting_files);
	dump_change_clear(&session->dump, &ingest->catalog);
	definitions_clear(&session->stacks, &ingest->catalog);
	definitions_clear(&session->modules, &ingest->catalog);
	catalog_release(&ingest->catalog, session->series);
	session->series = NULL;
}

void session_free(struct session *session)
{
	struct ingest *ingest = session->ingest;

	if (session->offered_table >= 0)
		close(session->offered_table);
	if (session->offered_rollup >= 0)
		close(session->offered_rollup);
	buf_free(&session->replies);
	for (size_t i = 0; i < BUF_COUNT(&session->unclaimed_fds, int); i++)
		close(BUF_ITEMS(&session->unclaimed_fds, int)[i]);
	buf_free(&session->unclaimed_fds);
	forget_greeting(ingest, session);
	if (session->process)
		processes_disconnect(ingest, session->process);
}

static const char *greet_process(struct session *session, const struct wire_hello *hello)
{
	const char *wrong =
		processes_connect(session->ingest, hello, &session->peer, &session->process);

	if (wrong)
		return wrong;
	session->series = session->process->series;
	catalog_hold(&session->series->item);
	session->acknowledged = session->process->committed_batch;
	return NULL;
}

/* An import greets again for each series, and then defines its modules and stacks anew. */
static const char *greet_import(struct session *session, const struct wire_hello *hello)
{
	forget_greeting(session->ingest, session);
	return processes_find_series(session->ingest, hello, session->peer.uid, &session->series);
}

static const char *handle_hello(struct session *session, struct slice payload)
{
	bool is_first = !session->series;
	struct wire_hello hello = {0};
	const char *wrong = wire_get_hello(payload, &hello);

	counters.limit_labels += hello.label_count > WIRE_MAX_LABELS;
	if (wrong)
		return wrong;
	if (!is_first && (session->process || !hello.schema.imported))
		return "a second greeting on one connection";
	if ((wrong = (hello.schema.imported ? greet_import : greet_process)(session, &hello)))
		return wrong;
	session->schema = hello.schema;
	if (is_first)
		wire_put_numbers(&session->replies, WIRE_WELCOME,
				 (uint64_t[]){WIRE_VERSION, (uint64_t)session->acknowledged}, 2);
	if (session->is_relayed && session->process && processes_know_end(session->process))
		wire_put_numbers(&session->replies, WIRE_SKIPPED,
				 (uint64_t[]){0, WIRE_SKIP_DUPLICATE}, 2);
	return session->replies.failed ? no_memory : NULL;
}

/* Takes over the reference to `item`. */
static const char *define(struct ingest *ingest, struct definitions *definitions, uint64_t id,
			  void *item)
{
	bool is_taken = definitions_find(definitions, id);

	if (item && !is_taken && definitions_add(definitions, id, item))
		return NULL;
	catalog_release(&ingest->catalog, item);
	return is_taken ? "an id is defined twice" : no_memory;
}

static int64_t owner(const struct session *session)
{
	return session->series->info.uid;
}

static const char *handle_module(struct ingest *ingest, struct session *session,
				 struct slice payload)
{
	struct wire_module module;
	const char *wrong = wire_get_module(payload, &module);

	if (wrong)
		return wrong;
	if (session->modules.count == WIRE_MAX_MODULES)
		return over_limit(&counters.limit_definitions,
				  "more than 4096 modules on one connection");
	return define(ingest, &session->modules, module.id,
		      catalog_module(&ingest->catalog, owner(session), &module));
}

/* -1 if the kernel has dropped it, as it does when either side has too many. */
static int claim_descriptor(struct session *session)
{
	int fd;

	if (!session->unclaimed_fds.size)
		return -1;
	fd = BUF_ITEMS(&session->unclaimed_fds, int)[0];
	buf_drop_front(&session->unclaimed_fds, sizeof fd);
	return fd;
}

static const char *handle_table(struct session *session)
{
	if (session->offered_table >= 0)
		return "a second shared table on one connection";
	session->offered_table = claim_descriptor(session);
	return NULL;
}

static const char *handle_rollup(struct session *session)
{
	if (session->offered_rollup >= 0)
		return "a second smaps_rollup on one connection";
	session->offered_rollup = claim_descriptor(session);
	return NULL;
}

static const char *handle_file(struct session *session, struct slice payload)
{
	struct cursor in = cursor_over(payload);
	struct waiting_file file = {definitions_find(&session->modules, cursor_varint(&in)), -1};

	if (!file.module)
		return "a file belongs to a module that is not defined";
	if ((file.fd = claim_descriptor(session)) < 0)
		return NULL;
	if (BUF_COUNT(&session->waiting_files, struct waiting_file) >= MAX_WAITING_FILES ||
	    !buf_push(&session->waiting_files, &file, sizeof file)) {
		counters.files_refused++;
		close(file.fd);
	}
	return NULL;
}

static struct stack *find_stack(struct ingest *ingest, const struct session *session,
				const struct stack_frame *frames, size_t depth, bool cut)
{
	struct catalog *catalog = &ingest->catalog;
	struct stack *stack;

	if (users_have_room_for_frames(&catalog->users, session->series->item.user,
				       ingest->daemon->config->max_memory))
		return catalog_stack(catalog, owner(session), frames, depth, cut);
	stack = catalog_stack_without_frames(catalog, owner(session),
					     catalog_context_id(frames, depth, cut));
	if (stack && stack->item.references == 1 && counters.limit_memory++ % LOG_ONE_IN == 0)
		log_limited("uid %" PRId64
			    " is near its share of max-memory; its new stacks share one context",
			    owner(session));
	return stack;
}

static const char *handle_stack(struct ingest *ingest, struct session *session,
				struct slice payload)
{
	struct stack_frame frames[WIRE_MAX_DEPTH];
	struct wire_stack stack;
	const char *wrong = wire_get_stack(payload, &stack);

	if (wrong)
		return stack.depth > WIRE_MAX_DEPTH ? over_limit(&counters.limit_stack_depth, wrong)
						    : wrong;
	if (session->stacks.count == WIRE_MAX_STACKS)
		return over_limit(&counters.limit_definitions,
				  "more than 1048576 stacks on one connection");
	for (size_t i = 0; i < stack.depth; i++) {
		uint64_t module = stack.frames[i].module;

		frames[i].address = stack.frames[i].address;
		if (i && module == stack.frames[i - 1].module)
			frames[i].module = frames[i - 1].module;
		else
			frames[i].module =
				module ? definitions_find(&session->modules, module) : NULL;
		if (module && !frames[i].module)
			return "a stack uses a module that is not defined";
	}
	return define(ingest, &session->stacks, stack.id,
		      find_stack(ingest, session, frames, stack.depth, stack.cut));
}

static const char *read_records(struct ingest *ingest, struct session *session,
				struct wire_batch *batch)
{
	for (;;) {
		struct received_record *received = &ingest->records[ingest->record_count];
		bool found;
		const char *wrong =
			wire_next_record(batch, &session->schema, &received->record, &found);

		ingest->record_count += found;
		if (wrong || !found)
			return wrong;
		if (ingest->record_count > WIRE_MAX_RECORDS)
			return over_limit(&counters.limit_message_size,
					  "a batch has more than 4096 records");
		if (received->record.peak_part && !session->process)
			return "only a process has peaks";
		if (received->record.peak_part && received->record.peak_part != PEAK_STACK)
			continue;
		if (!(received->stack = definitions_find(&session->stacks, received->record.stack)))
			return "a record uses a stack that is not defined";
		if (received->record.memory == MEMORY_MMAP && !session->schema.tracks_mappings)
			return "a batch has mappings, but the greeting does not announce them";
		if (MEMORY_IS_IN(received->record.memory, KINDS_OF_IDLE) &&
		    !session->schema.tracks_idle)
			return "a batch has idle time, but the greeting does not announce it";
		if (session->process ? received->record.checks.count
				     : received->record.has_live && !session->schema.dump_traits)
			return "only a process has live blocks, and only an import "
			       "sanitizer checks";
	}
}

static const char *merge_batch(struct ingest *ingest, struct process_item *process,
			       struct wire_batch *batch)
{
	size_t count = ingest->record_count;

	/* Such a batch only asks for the files before it to be taken. */
	if (batch->is_totals && !count && !batch->has_status)
		return NULL;
	/* Totals count once however often they come, so they need no number of the sender's. */
	if (batch->is_totals)
		batch->number =
			saturating_add(process->info.batch, process->info.state != PROCESS_EXITED);
	if (batch->number <= process->info.batch) {
		counters.duplicate_batches++;
		return NULL;
	}
	if (process->info.state == PROCESS_EXITED)
		return "a batch after the process's goodbye";
	if (!changes_add_batch(&ingest->filling, process, batch, ingest->daemon->config->window_ms,
			       ingest->records, count))
		return no_memory;
	counters.batches++;
	counters.records += (int64_t)count;
	processes_note_batch(ingest, process, batch);
	return NULL;
}

static void hand_over_files(struct ingest *ingest, struct buf *waiting)
{
	for (size_t i = 0; i < BUF_COUNT(waiting, struct waiting_file); i++) {
		const struct waiting_file *file = &BUF_ITEMS(waiting, struct waiting_file)[i];

		symbolizer_offer(ingest->daemon->symbolizer, file->module->uid,
				 &file->module->build_id, file->module->path, file->fd);
	}
	buf_free(waiting);
}

static const char *take_batch(struct session *session, struct wire_batch *batch)
{
	if (session->process)
		return merge_batch(session->ingest, session->process, batch);
	if (session->schema.dump_traits)
		return dumps_add_records(session->ingest, &session->dump);
	return imports_merge(session->ingest, session->series, batch, &session->replies);
}

/* The whole batch is read and checked before any of it is merged. */
static const char *handle_batch(struct session *session, struct slice payload)
{
	struct ingest *ingest = session->ingest;
	struct process_item *process = session->process;
	struct wire_batch batch;
	const char *wrong = wire_get_batch(payload, &batch);

	if (wrong)
		return wrong;
	/* A batch is dated no later than now, and no earlier than the process's last one. */
	batch.time_ms = MIN(MAX(batch.time_ms, process ? process->info.reported_ms : 0), wall_ms());
	if (!(wrong = read_records(ingest, session, &batch)) &&
	    !(wrong = take_batch(session, &batch)))
		hand_over_files(ingest, &session->waiting_files);
	for (size_t i = 0; session->schema.histograms && i < ingest->record_count; i++)
		record_clear(&ingest->records[i].record);
	memset(ingest->records, 0, ingest->record_count * sizeof *ingest->records);
	ingest->record_count = 0;
	return wrong;
}

static const char *handle_message(struct session *session, const struct wire_message *message)
{
	struct ingest *ingest = session->ingest;

	if (message->type == WIRE_HELLO)
		return handle_hello(session, message->payload);
	if (message->type == WIRE_SYNC) {
		session->wants_signs =
			message->payload.size && message->payload.data[0] & WIRE_SYNC_WANTS_SIGNS;
		session->syncs_asked++;
		return NULL;
	}
	/* The sender passes on another process's report, so its pid says nothing about that one. */
	if (message->type == WIRE_RELAYED && !session->series) {
		session->peer.pid = 0;
		session->is_relayed = true;
		return NULL;
	}
	if (!session->series)
		return "the first message is not a greeting";
	if (session->schema.dump_traits && message->type == WIRE_NAMES)
		return dumps_add_names(&session->dump, &session->modules, message->payload);
	if (session->schema.dump_traits && message->type == WIRE_DUMP)
		return dumps_end(ingest, session->series, &session->dump, message->payload,
				 &session->replies);
	switch (message->type) {
	case WIRE_MODULE:
		return handle_module(ingest, session, message->payload);
	case WIRE_FILE:
		return handle_file(session, message->payload);
	case WIRE_STACK:
		return handle_stack(ingest, session, message->payload);
	case WIRE_BATCH:
		return handle_batch(session, message->payload);
	case WIRE_TABLE:
		return handle_table(session);
	case WIRE_ROLLUP:
		return handle_rollup(session);
	case WIRE_READ_NOW:
		session->wants_reading = true;
		return NULL;
	default:
		return message->type >= WIRE_FIRST_OPTIONAL ? NULL
							    : "a message has an unknown type";
	}
}

const char *session_handle(struct session *session, struct cursor *in)
{
	struct wire_message message;
	const char *wrong;
	int found;

	while ((found = wire_next_message(in, &message)) > 0)
		if ((wrong = handle_message(session, &message)))
			return wrong;
	return found ? over_limit(
			       &counters.limit_message_size,
			       "a message is larger than 1 MiB, or this is not memprofd's protocol")
		     : NULL;
}
