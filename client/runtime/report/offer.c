#include "client/runtime/report/offer.h"

#include "client/runtime/core/age.h"
#include "client/runtime/core/figures.h"
#include "client/runtime/core/identity.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"
#include "client/runtime/report/spool.h"
#include "proto/transport/mapping.h"

/* A daemon that has not answered gets the table again after these times, doubling in between. */
#define FIRST_RETRY_MS (5 * SECOND_MS)
#define LAST_RETRY_MS (10 * MINUTE_MS)

static struct WIPED_ON_FORK {
	bool was_made, is_unfinished;
	size_t place;
	struct socket_identity socket;
	int64_t retry_ms, retry_after_ms;

	uint32_t links; /* how many have been opened */
	int64_t batch;	/* the number of the last one, before those of an ending */
	/*
	 * A daemon of the first release adds up whatever it is sent. If it has had our totals
	 * before an exec that then failed, later batches hold only what has happened since.
	 */
	struct buf sent;
	int64_t sent_batch;
	bool sends_differences, has_spooled;
} offer;

void offer_init(void)
{
	runtime_wipe_on_fork(&offer, sizeof offer);
}

bool offer_open(struct link *link, bool patient)
{
	if (!link_open(link, patient))
		return false;
	offer.links++;
	wire_put_hello(&link->output, identity_greeting());
	return true;
}

bool offer_was_made(void)
{
	return offer.was_made;
}

static const volatile struct shared_receipt *receipt(void)
{
	return &this_process.table->receipt;
}

bool offer_is_held(void)
{
	return receipt()->held_until_ms > wall_ms();
}

bool offer_is_kept(void)
{
	return receipt()->is_kept && offer_is_held();
}

static bool is_same_socket(size_t place)
{
	struct socket_identity now = link_identity(place);

	return offer.was_made && place == offer.place &&
	       memcmp(&now, &offer.socket, sizeof now) == 0;
}

bool offer_is_within_reach(void)
{
	return link_identity(offer.place).inode;
}

static bool is_unanswered(void)
{
	return !receipt()->held_until_ms;
}

bool offer_is_due(void)
{
	if (offer.sends_differences || offer_is_kept())
		return false;
	if (!is_same_socket(offer.place))
		return true;
	return is_unanswered() ? process_age_ms() >= offer.retry_ms : !offer_is_held();
}

bool offer_is_overdue(void)
{
	return process_age_ms() - (offer.retry_ms - offer.retry_after_ms) > EXIT_STALL_MS;
}

bool offer_stands(const struct link *link)
{
	return offer.sends_differences || offer_is_kept() ||
	       (is_same_socket(link->place) && (is_unanswered() || offer_is_held()));
}

static void define_module(struct link *link, unsigned number)
{
	if (modules_get(number)->defined_on != offer.links)
		identity_put_module(&link->output, number);
	modules_get(number)->defined_on = offer.links;
}

struct file_sending {
	struct link *link;
	uint64_t module;
};

static void send_file(void *argument, int fd, const char *path UNUSED)
{
	const struct file_sending *sending = argument;

	wire_put_numbers(&sending->link->output, WIRE_FILE, &sending->module, 1);
	link_send(sending->link, fd);
	close(fd);
}

static bool is_file_due(const struct module *module, bool all)
{
	return !module->has_sent_file &&
	       (all || module->announced || module->is_plugin || module->loaded.build_id.size);
}

bool offer_has_new_files(void)
{
	for (unsigned number = modules_count(); number; number--)
		if (is_file_due(modules_get(number), false))
			return true;
	return false;
}

void offer_files(struct link *link, bool all)
{
	unsigned count = modules_count();

	for (unsigned number = 1; number <= count && !link->error; number++) {
		struct module *module = modules_get(number);

		if (!is_file_due(module, all))
			continue;
		define_module(link, number);
		module_visit_files(module_open(&module->loaded, module->path, NULL), module->path,
				   send_file, &(struct file_sending){link, number});
		module->has_sent_file = !link->error;
	}
	/* The daemon takes files once a batch follows them. */
	wire_end(&link->output, wire_begin_totals(&link->output, ++offer.batch, wall_ms()));
	link_send(link, -1);
}

/* This lists the process, so that its figures are missed if it is killed. */
static void say_that_table_is_private(struct link *link)
{
	size_t start = wire_begin_totals(&link->output, ++offer.batch, wall_ms());

	wire_put_status(&link->output,
			&(struct wire_status){.exit_status = UNKNOWN, .gaps = GAP_UNREADABLE});
	wire_end(&link->output, start);
	link_send(link, -1);
}

/* Only we may open this file, but a daemon of another user can read PSS through our descriptor. */
static void offer_rollup(struct link *link)
{
	int fd = this_process.table->ending == WIRE_RUNNING
			 ? own_fd_above_standard(mapping_open("/proc/self/smaps_rollup"))
			 : -1;

	if (fd < 0)
		return;
	link_say(link, WIRE_ROLLUP, fd);
	close(fd);
}

void offer_table(struct link *link)
{
	bool is_repeated = is_same_socket(link->place) && is_unanswered(), is_sent = false;
	int fd;

	/* A new daemon may lack them, if its predecessor was killed before it had copied them. */
	if (offer.was_made && !is_repeated && !offer.is_unfinished)
		for (unsigned number = modules_count(); number; number--)
			modules_get(number)->has_sent_file = false;
	offer_files(link, false);
	/* Nothing is decided yet if the socket was full. The next check goes on from here. */
	if ((offer.is_unfinished = link->error && !link->deadline_ms))
		return;
	offer.retry_after_ms =
		is_repeated ? MIN(2 * offer.retry_after_ms, LAST_RETRY_MS) : FIRST_RETRY_MS;
	offer.retry_ms = process_age_ms() + offer.retry_after_ms;
	offer.was_made = true;
	offer.place = link->place;
	offer.socket = link_identity(link->place);
	/* It goes last: a daemon that reads no tables would take it for the next module's file. */
	if ((fd = own_fd_above_standard(shared_new_file())) >= 0 && figures_move(fd))
		is_sent = link_say(link, WIRE_TABLE, fd);
	else
		say_that_table_is_private(link);
	if (fd >= 0)
		close(fd);
	if (is_sent)
		offer_rollup(link);
}

static bool begin_reading(struct shared_reading *reading, enum wire_ending ending)
{
	*reading = (struct shared_reading){.source = shared_own_source(),
					   .schema = settings.hello.schema,
					   .batch = offer.batch,
					   .status.ending = ending,
					   .sent = offer.sends_differences ? &offer.sent : NULL,
					   .is_relative = offer.sends_differences};
	if (shared_read_header(reading->source, &reading->header))
		return false;
	reading->age_ms = reading->header.ended_age_ms;
	reading->time_ms = reading->header.ended_wall_ms;
	reading->status.residency = shared_residency(&reading->header);
	return true;
}

bool offer_content(struct link *link, enum wire_ending ending)
{
	struct shared_reading reading;
	bool goes_on = begin_reading(&reading, ending);

	reading.omits_modules = true;
	if ((reading.updates_sent = ending == WIRE_EXEC))
		reading.sent = &offer.sent;
	for (unsigned number = modules_count(); number; number--)
		if (modules_get(number)->announced)
			define_module(link, number);
	while (goes_on && !reading.is_done)
		goes_on = (offer.sends_differences || !offer_is_held()) &&
			  !shared_read_some(&reading, &link->output) && link_send(link, -1);
	offer.sent_batch = reading.batch;
	shared_reading_free(&reading);
	return goes_on;
}

void offer_to_spool(enum wire_ending ending)
{
	struct shared_reading reading;
	struct buf messages = {0};
	struct spool_file file;
	bool goes_on;

	if (!begin_reading(&reading, ending) || !spool_open(&file, identity_greeting()->process_id))
		return;
	wire_put_hello(&messages, identity_greeting());
	do {
		goes_on = !shared_read_some(&reading, &messages) && spool_write(&file, &messages);
		buf_truncate(&messages, 0);
	} while (goes_on && !reading.is_done);
	spool_close(&file, goes_on);
	offer.has_spooled = true;
	buf_free(&messages);
	shared_reading_free(&reading);
}

void offer_resume(void)
{
	offer.batch = MAX(offer.batch, offer.sent_batch);
	offer.sends_differences = offer.sent.size;
	/* Read later, it would say that the process has ended. The table still has all of it. */
	if (offer.has_spooled && !offer.sends_differences)
		spool_remove(identity_greeting()->process_id);
	offer.has_spooled = false;
}
