#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "client/ctl/print/human.h"
#include "proto/formats/elf.h"
#include "proto/transport/mapping.h"

#define PIECE_BYTES ((size_t)4 << 20)

static int upload(const char *path, struct slice file, json_t **answer, struct problem *problem)
{
	uint64_t id = (uint64_t)getpid();
	int status = EXIT_DONE;

	if (getrandom(&id, sizeof id, GRND_NONBLOCK) < 0)
		id = (uint64_t)getpid();
	for (size_t offset = 0; status == EXIT_DONE && offset < file.size; offset += PIECE_BYTES) {
		struct slice piece = {file.data + offset, MIN(PIECE_BYTES, file.size - offset)};
		struct buf query = {0};

		json_decref(*answer);
		*answer = NULL;
		buf_printf(&query, "upload=%" PRIx64 "&offset=%zu&size=%zu", id, offset, file.size);
		control_put_parameter(&query, "name", path);
		status = control_ask_json("symbols", &query, &piece, answer, problem);
		buf_free(&query);
	}
	return status;
}

static void print_result(const char *path, json_t *answer)
{
	int64_t addresses = number_at(answer, "addresses");

	print_line("%s: build %s, %s debug information", path, text_at(answer, "build_id"),
		   json_is_true(json_object_get(answer, "debug_info")) ? "with" : "without");
	if (!addresses)
		puts("  no stored profile uses this build yet; the file is kept for when one does");
	else if (number_at(answer, "pending") > 0)
		printf("  its %s stored addresses are being looked up\n",
		       human_count(addresses).text);
	else
		printf("  %s of its %s stored addresses have names\n",
		       human_count(number_at(answer, "resolved")).text,
		       human_count(addresses).text);
}

static int add_file(const char *path)
{
	int fd = mapping_open(path), status = EXIT_FAILED;
	struct slice file = mapping_of(fd);
	struct problem problem, named;
	json_t *answer = NULL;
	Elf64_Ehdr header;

	if (fd < 0)
		return fail("cannot open %s: %s", path, strerror(errno));
	close(fd);
	if (elf_header(file, &header)) {
		status = upload(path, file, &answer, &problem);
	} else {
		problem_describe(&problem, "it is not a 64-bit ELF file");
		problem_hint(&problem, "give an executable, a shared library or a debug file");
	}
	mapping_free(file);
	if (status == EXIT_DONE) {
		print_result(path, answer);
		json_decref(answer);
		return EXIT_DONE;
	}
	problem_describe(&named, "cannot add %.200s: %.280s", path, problem.cause);
	problem_hint(&named, "%s", problem.hint);
	return fail_with(EXIT_FAILED, &named);
}

static int run_symbols(struct invocation *invocation)
{
	int status = EXIT_DONE;

	if (invocation->operand_count < 2 || strcmp(invocation->operands[0], "add") != 0)
		return fail_usage(invocation->command, "expected 'symbols add FILE...'");
	for (int i = 1; i < invocation->operand_count; i++)
		if (add_file(invocation->operands[i]) != EXIT_DONE)
			status = EXIT_FAILED;
	return status;
}

COMMAND(symbols) = {
	.name = "symbols",
	.topic = TOPIC_COLLECT,
	.reach = REACH_CHANGES,
	.operands = "add FILE...",
	.summary = "add debug files, to name frames already stored and to come",
	.description =
		"Gives the daemon unstripped executables, libraries or debug files. Each is\n"
		"matched by its build id, and serves every user's profiles, stored and future.",
	.example = "memprofctl symbols add build/api.debug",
	.run = run_symbols,
};
