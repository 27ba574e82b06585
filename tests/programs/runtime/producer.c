/* Drives libmemprofd. */
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <sys/wait.h>

#include "client/lib/memprofd.h"
#include "scenario.h"

#define PATIENT_MS 60000
#define ADDRESS(number) ((const void *)(uintptr_t)(number))

static struct memprofd *profile;
static uint32_t module;

static void connect_with(uint32_t flags, uint32_t interval_ms)
{
	struct memprofd_options options = MEMPROFD_OPTIONS_INIT;

	options.flags = flags;
	options.interval_ms = interval_ms;
	REQUIRE(memprofd_connect(&options, &profile) == 0);
	REQUIRE(memprofd_module(profile, "/nowhere/libmade.so", "\x12\x34\x56\x78", 4, &module) ==
		0);
}

static uint32_t stack_at(uint64_t address)
{
	uint32_t stack;

	REQUIRE(memprofd_stack(profile, &(struct memprofd_frame){module, address}, 1, &stack) == 0);
	return stack;
}

static void close_patiently(void)
{
	REQUIRE(memprofd_close(profile, PATIENT_MS) == 0);
}

static void pass_block(uint32_t stack, size_t number, uint64_t size)
{
	REQUIRE(memprofd_record_alloc(profile, stack, ADDRESS(number), size) == 0);
	REQUIRE(memprofd_record_free(profile, ADDRESS(number)) == 0);
}

static SITE uint32_t name_this_stack(void)
{
	void *addresses[32];
	uint32_t stack;

	REQUIRE(memprofd_backtrace(profile, addresses, (size_t)backtrace(addresses, 32), &stack) ==
		0);
	return stack;
}

static void blocks(void)
{
	uint32_t stack;

	connect_with(MEMPROFD_ACCESSES, 0);
	stack = name_this_stack();
	REQUIRE(memprofd_record_alloc(profile, stack, ADDRESS(1), 100) == 0);
	REQUIRE(memprofd_record_accesses(profile, ADDRESS(1), 30) == 0);
	REQUIRE(memprofd_record_accesses(profile, ADDRESS(1), 20) == 0);
	REQUIRE(memprofd_record_alloc(profile, stack, ADDRESS(1), 10) == 0);
	pass_block(stack, 2, (uint64_t)5 << 30);
	REQUIRE(memprofd_flush(profile, PATIENT_MS) == 0);
	reach("flushed");
	close_patiently();
}

static void mibs(void)
{
	const struct memprofd_field first[] = {{MEMPROFD_TOTAL_SIZE, 48},
					       {MEMPROFD_ALLOC_COUNT, 3},
					       {MEMPROFD_MAX_SIZE, 16},
					       {MEMPROFD_TOTAL_ACCESS_COUNT, UINT64_MAX}};
	const struct memprofd_field second[] = {{MEMPROFD_ALLOC_COUNT, 1},
						{MEMPROFD_TOTAL_SIZE, 24},
						{MEMPROFD_MAX_SIZE, 24},
						{MEMPROFD_TOTAL_ACCESS_COUNT, 6},
						{MEMPROFD_MIN_SIZE, 24}};

	connect_with(MEMPROFD_ACCESSES | MEMPROFD_HISTOGRAMS, 0);
	REQUIRE(memprofd_record_mib(profile, stack_at(1), first, 4, (uint64_t[]){7, 8}, 2) == 0);
	REQUIRE(memprofd_record_mib(profile, stack_at(1), second, 5, (uint64_t[]){1, 2, 3}, 3) ==
		0);
	close_patiently();
}

static int connect_result(struct memprofd_options options)
{
	struct memprofd *untouched = NULL;
	int result = memprofd_connect(&options, &untouched);

	REQUIRE(!untouched);
	return result;
}

static void mistakes(void)
{
	const size_t size = sizeof(struct memprofd_options);
	const struct memprofd_field fields[] = {{MEMPROFD_ALLOC_COUNT, 1},
						{MEMPROFD_TOTAL_SIZE, 1},
						{MEMPROFD_TOTAL_ACCESS_COUNT, 1}};
	char long_name[300] = "";
	uint32_t id;

	memset(long_name, 'x', sizeof long_name - 1);
	REQUIRE(connect_result((struct memprofd_options){0}) == -EINVAL);
	REQUIRE(connect_result((struct memprofd_options){size, .flags = 64}) == -ENOTSUP);
	REQUIRE(connect_result((struct memprofd_options){size, .service = long_name}) == -EINVAL);
	REQUIRE(connect_result((struct memprofd_options){
			size, .labels = (const char *[]){"a", NULL}}) == -EINVAL);
	REQUIRE(connect_result((struct memprofd_options){size, .runtime_dir = long_name}) ==
		-ENAMETOOLONG);
	connect_with(0, 0);
	REQUIRE(memprofd_module(profile, "/nowhere", NULL, 0, &id) == -ENOENT);
	REQUIRE(memprofd_module(profile, __FILE__, NULL, 0, &id) == -ENOEXEC);
	REQUIRE(memprofd_module(profile, "a", long_name, 65, &id) == -EINVAL);
	REQUIRE(memprofd_stack(profile, &(struct memprofd_frame){9, 1}, 1, &id) == -EINVAL);
	REQUIRE(memprofd_record_alloc(profile, 1, ADDRESS(1), 1) == -EINVAL);
	REQUIRE(memprofd_record_free(profile, ADDRESS(1)) == -ENOENT);
	REQUIRE(memprofd_record_accesses(profile, ADDRESS(1), 1) == -EINVAL);
	REQUIRE(memprofd_record_mib(profile, stack_at(1), fields, 1, NULL, 0) == -EINVAL);
	REQUIRE(memprofd_record_mib(profile, stack_at(1), fields, 3, NULL, 0) == -EINVAL);
	REQUIRE(memprofd_record_mib(profile, stack_at(1), fields, 2, (uint64_t[]){1}, 1) ==
		-EINVAL);
	if (!fork())
		_exit(memprofd_close(profile, PATIENT_MS) != -ECHILD);
	REQUIRE(wait((int *)&id) > 0 && id == 0);
	REQUIRE(memprofd_close(NULL, 0) == 0);
	close_patiently();
}

/* For each byte of input, 100 blocks and a flush: 'p' is patient, and any other does not wait. */
static void step(void)
{
	char byte;

	connect_with(0, 0);
	while (read(0, &byte, 1) == 1) {
		for (size_t i = 0; i < 100; i++)
			pass_block(stack_at(i % 10), 1, 8);
		dprintf(1, "%s\n",
			strerror(-memprofd_flush(profile, byte == 'p' ? PATIENT_MS : 0)));
	}
	close_patiently();
}

static void tick(void)
{
	connect_with(0, 5);
	for (;; usleep(1000))
		pass_block(stack_at(1), 1, 8);
}

/* Reports of 2,000 stacks, until there would be 30 MiB of them. */
static void flood(void)
{
	connect_with(0, 0);
	for (size_t report = 0; report < 500; report++) {
		for (size_t i = 0; i < 2000; i++)
			pass_block(stack_at(i), 1, 8);
		REQUIRE(memprofd_flush(profile, 0) == -ETIMEDOUT);
	}
	reach("flooded");
	close_patiently();
}

static void overflow(void)
{
	struct memprofd_frame deep[300] = {{0}};
	uint32_t stack;

	connect_with(0, 0);
	REQUIRE(memprofd_stack(profile, deep, COUNT_OF(deep), &stack) == 0);
	pass_block(stack, 1, 300);
	for (size_t i = 1; i < 65536; i++)
		REQUIRE(stack_at(i) == i + 1);
	for (size_t i = 0; i < 5; i++)
		pass_block(stack_at(70000 + i), 1, 1);
	for (size_t i = 0; i < 1 << 22; i++)
		REQUIRE(memprofd_record_alloc(profile, 2, ADDRESS(i), 2) == 0);
	REQUIRE(memprofd_record_alloc(profile, 2, ADDRESS(-1), 2) == -ENOSPC);
	close_patiently();
}

static void *record_many(void *number)
{
	for (size_t i = 0; i < 10000; i++)
		pass_block(stack_at(1), (size_t)number, 8);
	return NULL;
}

static void *flush_patiently(void *unused UNUSED)
{
	REQUIRE(memprofd_flush(profile, PATIENT_MS) == 0);
	return NULL;
}

/* Four threads record while a fifth waits for a daemon that starts only afterwards. */
static void threads(void)
{
	pthread_t recorders[4], flusher;

	connect_with(0, 1);
	REQUIRE(pthread_create(&flusher, NULL, flush_patiently, NULL) == 0);
	for (size_t i = 0; i < COUNT_OF(recorders); i++)
		REQUIRE(pthread_create(&recorders[i], NULL, record_many, (void *)i) == 0);
	for (size_t i = 0; i < COUNT_OF(recorders); i++)
		pthread_join(recorders[i], NULL);
	reach("recorded");
	pthread_join(flusher, NULL);
	close_patiently();
}

MAIN_OF(SCENARIO(blocks), SCENARIO(mibs), SCENARIO(mistakes), SCENARIO(step), SCENARIO(tick),
	SCENARIO(flood), SCENARIO(overflow), SCENARIO(threads))
