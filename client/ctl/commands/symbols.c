#include <errno.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "client/ctl/print/human.h"
#include "proto/formats/elf.h"
#include "proto/import/debug_files.h"
#include "proto/transport/mapping.h"

static int upload(const char *path, struct slice file, json_t **answer, struct problem *problem)
{
	struct buf query = {0};
	int status;

	control_put_parameter(&query, "name", path);
	status = control_upload("symbols", &query, file, answer, problem);
	buf_free(&query);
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
	bool is_part = elf_is_debug_part(file);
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
		if (is_part)
			print_line("%s: a part of other files' debug information", path);
		else
			print_result(path, answer);
		json_decref(answer);
		return EXIT_DONE;
	}
	problem_describe(&named, "cannot add %.200s: %.280s", path, problem.cause);
	problem_hint(&named, "%s", problem.hint);
	return fail_with(EXIT_FAILED, &named);
}

/* Also adds the .dwo, .dwp and dwz files that it needs, since the daemon may not reach them. */
static int add_with_parts(const char *path)
{
	struct debug_files files;
	struct problem problem;
	int status = EXIT_DONE;

	debug_files_init(&files, path, UNKNOWN);
	if (debug_files_read(&files, debug_files_add(&files, path)))
		debug_info_find_all_parts(&files.info);
	for (size_t i = 1; i < debug_files_count(&files) && status == EXIT_DONE; i++)
		if (debug_files_at(&files, i)->is_used)
			status = add_file(debug_files_at(&files, i)->path);
	if (status == EXIT_DONE && (status = add_file(path)) == EXIT_DONE &&
	    !elf_is_debug_part(debug_files_at(&files, 0)->content) &&
	    debug_files_describe_fault(&files, &problem))
		print_line("  warning: %s", problem.cause);
	debug_files_free(&files);
	return status;
}

static int run_symbols(struct invocation *invocation)
{
	int status = EXIT_DONE;

	if (invocation->operand_count < 2 || strcmp(invocation->operands[0], "add") != 0)
		return fail_usage(invocation->command, "expected 'symbols add FILE...'");
	for (int i = 1; i < invocation->operand_count; i++)
		if (add_with_parts(invocation->operands[i]) != EXIT_DONE)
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
