/*
 * Simulated hosts. Each has one sampled process, and a batch of it has 1,000 records of 5,000
 * shared contexts, of which every fifth also holds live blocks. With a spread, all hosts connect
 * first, and then a line is printed.
 *
 * Usage: hosts URL CA TOKEN FIRST_HOST HOSTS NUMBER TIME_MS SPREAD_MS ALL. With ALL as 1, a
 * batch has all contexts. Prints the records and the bytes sent.
 */
#include <jansson.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/base/clock.h"
#include "proto/fleet/batch.h"
#include "proto/fleet/definitions.h"
#include "proto/transport/remote.h"

#define CONTEXTS 5000
#define REPORTED 1000
#define CHOICES (CONTEXTS / REPORTED)
#define DEPTH 24
#define THREADS 256
#define SAMPLE_BYTES (512 * KIBIBYTE)

static struct remote server, *connections;
static int64_t first_host, hosts, number, time_ms, spread_ms, reports_all, started_ms;
static int64_t numbers[CONTEXTS];
static _Atomic int64_t next_host, records, bytes;

static uint64_t id_of(int64_t context)
{
	return hash64(&context, sizeof context, 0);
}

static json_t *post(struct remote *remote, const char *path, struct buf *content)
{
	struct remote_reply reply;
	struct problem problem = {0};
	struct buf body = {0};
	json_t *answer;

	fleet_pack(&body, content);
	if (remote_ask(remote, path, &(struct slice){body.data, body.size}, &reply, &problem) < 0 ||
	    reply.status != 200) {
		fprintf(stderr, "%s%s\n", problem.cause, buf_text(&reply.body));
		exit(1);
	}
	answer = json_loads(buf_text(&reply.body), 0, NULL);
	bytes += (int64_t)body.size;
	remote_reply_free(&reply);
	buf_free(&body);
	buf_free(content);
	return answer;
}

static void define(void)
{
	struct buf out = {0};
	json_t *answer;

	definitions_put_module(&out, &(struct module_info){0, 0, "b1d0", "api", "/bin/api", false});
	for (uint64_t i = 0; i < CONTEXTS; i++) {
		char name[32];

		snprintf(name, sizeof name, "function_%d", (int)i);
		definitions_put_location(
			&out, &(struct defined_location){
				      0, 16 * i, {2, 1, {{name, name, "api.c", 9, 1, 1}}}});
	}
	for (int64_t i = 0; i < CONTEXTS; i++) {
		struct defined_context context = {.id = id_of(i), .depth = DEPTH};

		for (size_t level = 0; level < DEPTH; level++)
			context.locations[level] = 1 + ((size_t)i >> level / 2);
		definitions_put_context(&out, &context);
	}
	answer = post(&(struct remote){server.url, server.ca_file, server.token,
				       .max_reply_bytes = MEBIBYTE},
		      FLEET_DEFINITIONS_PATH, &out);
	for (size_t i = 0; i < CONTEXTS; i++)
		numbers[i] =
			json_integer_value(json_array_get(json_object_get(answer, "contexts"), i));
	json_decref(answer);
}

/* A few samples, weighted as the runtime does. Every third context has blocks of varying sizes. */
static void sample(struct delta_row *row, int64_t context, unsigned short seed[3])
{
	struct mib_chain chain = {0};

	for (long left = 1 + nrand48(seed) % (1 + context % 16); left; left--) {
		int64_t size = (16 << context % 12) + (context % 3 ? 0 : nrand48(seed) % 4096);
		int64_t born_ms = number * MINUTE_MS + nrand48(seed) % MINUTE_MS;
		struct mib_block block = {
			size,
			(int64_t)(erand48(seed) - 1 / expm1(-(double)size / SAMPLE_BYTES)),
			born_ms,
			born_ms + nrand48(seed) % (1 << context % 14),
			nrand48(seed) % 16,
			nrand48(seed) % 16,
			UNKNOWN,
			true};

		tally_add_block(&row->tally, block.size, block.weight);
		mib_add_block(&row->mib, &chain, &block);
	}
	row->mib.reported_ms = time_ms + nrand48(seed) % 6 * 10000;
}

static void add_row(struct delta *delta, struct batch_header *header, int64_t kind, int64_t context,
		    unsigned short seed[3])
{
	struct delta_row row = {{kind, 0, time_ms, numbers[context]}, .time_ms = time_ms};

	sample(&row, context, seed);
	delta_add_row(delta, &row);
	header->context_checks[MEMORY_HEAP] +=
		batch_context_check(numbers[context], id_of(context), 0);
}

static void report(int64_t host)
{
	unsigned short seed[3] = {(unsigned short)host, (unsigned short)number, 1};
	struct delta_process process = {.info = {.program = "/bin/api",
						 .pid = 77,
						 .reported_ms = time_ms,
						 .ended_ms = UNKNOWN,
						 .exit_status = UNKNOWN,
						 .batch = number}};
	char name[32];
	struct batch_header header = {
		name,	 "simulated",	      host + 1, 1, 1, number, number, 1, time_ms,
		time_ms, .has_snapshot = true};
	struct delta delta = delta_new();
	struct buf out = {0};

	snprintf(name, sizeof name, "host-%d", (int)host);
	memcpy(process.key, &host, sizeof host);
	delta_add_series(&delta, &(struct series){.service = "api",
						  .host = name,
						  .build_id = "b1d0",
						  .labels = "{}",
						  .sample_bytes = SAMPLE_BYTES,
						  .fields = mib_fields_known_by(MIB_BLOCKS)});
	delta_add_process(&delta, &process);
	for (int64_t i = 0; i < REPORTED; i++) {
		int64_t chosen = nrand48(seed) % CHOICES;

		for (int64_t choice = 0; choice < CHOICES; choice++) {
			if (choice != chosen && !reports_all)
				continue;
			add_row(&delta, &header, DELTA_WINDOW, i * CHOICES + choice, seed);
			if (i % 5 == 0)
				add_row(&delta, &header, DELTA_LIVE, i * CHOICES + choice, seed);
			records++;
		}
	}
	batch_encode(&out, &header, &delta);
	delta_free(&delta);
	json_decref(post(&connections[host - first_host], FLEET_BATCH_PATH, &out));
}

static void *connect_hosts(void *unused)
{
	for (int64_t index; (index = atomic_fetch_add(&next_host, 1)) < hosts;)
		json_decref(post(&connections[index], FLEET_DEFINITIONS_PATH, &(struct buf){0}));
	return unused;
}

static void *report_in_turn(void *unused)
{
	for (int64_t index; (index = atomic_fetch_add(&next_host, 1)) < hosts;) {
		struct timespec due = timespec_of_ms(started_ms + spread_ms * index / hosts);

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
		report(first_host + index);
	}
	return unused;
}

static void on_all_threads(void *work(void *))
{
	pthread_t threads[THREADS];

	next_host = bytes = 0;
	for (int64_t i = 0; i < MIN(hosts, THREADS); i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int64_t i = 0; i < MIN(hosts, THREADS); i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	int64_t *const settings[] = {&first_host, &hosts,     &number,
				     &time_ms,	  &spread_ms, &reports_all};

	if (argc != 4 + COUNT_OF(settings))
		return 2;
	server = (struct remote){argv[1], argv[2], argv[3], .timeout_ms = 5 * MINUTE_MS,
				 .max_reply_bytes = MEBIBYTE};
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		*settings[i] = strtoll(argv[4 + i], NULL, 10);
	if (!(connections = calloc((size_t)hosts, sizeof *connections)))
		return 1;
	for (int64_t i = 0; i < hosts; i++)
		connections[i] = server;
	define();
	if (spread_ms) {
		on_all_threads(connect_hosts);
		puts("connected");
		fflush(stdout);
	}
	started_ms = monotonic_ms();
	on_all_threads(report_in_turn);
	printf("%lld %lld\n", (long long)records, (long long)bytes);
	return 0;
}
