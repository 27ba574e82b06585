/* Checks what stands between a user and a profile with names in it, and says how to fix each. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/inspect/binary.h"
#include "client/ctl/inspect/installation.h"
#include "client/ctl/inspect/language.h"
#include "client/ctl/inspect/running.h"
#include "client/ctl/link/control.h"
#include "client/ctl/link/sockets.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/import/debug_files.h"

#define TIMEOUT_MS (2 * SECOND_MS)
#define BOTH_FLAGS "$(memprofctl flags --compile --link)"

enum verdict {
	OK,
	WARNING,
	FAILED
};

static const char *const verdict_names[] = {"ok", "warning", "failed"};

static json_t *any_text(const char *text)
{
	char *valid = text_valid(slice_of_text(text));
	json_t *string = json_string(valid);

	free(valid);
	return string;
}

PRINTF_LIKE(5, 6)
static void say(json_t *checks, const char *check, enum verdict verdict, const char *fix,
		const char *format, ...)
{
	char finding[PATH_MAX + 512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(finding, sizeof finding, format, arguments);
	va_end(arguments);
	json_array_append_new(checks,
			      json_pack("{ss ss so so}", "check", check, "result",
					verdict_names[verdict], "finding", any_text(finding), "fix",
					fix ? any_text(fix) : json_null()));
}

/* Returns 0, or why it cannot be reached. */
static int check_socket(json_t *checks, const char *check, const char *name)
{
	bool is_control = strcmp(name, CONTROL_SOCKET) == 0;
	struct sockaddr_un address = {0};
	socklen_t size = sizeof address - 1;
	struct problem problem = {0};
	struct stat status = {0};
	int fd = socket_connect(name, TIMEOUT_MS, &problem);

	if (fd < 0) {
		say(checks, fd == -EACCES ? check : "daemon", FAILED, problem.hint, "%s",
		    problem.cause);
		return fd;
	}
	getpeername(fd, (void *)&address, &size);
	close(fd);
	if (stat(address.sun_path, &status) < 0)
		say(checks, check, OK, NULL, "you can connect");
	else if (is_control && status.st_mode & S_IWOTH)
		say(checks, check, WARNING, "give it mode 0660, and a group for those who may ask",
		    "%s lets every user read every profile", address.sun_path);
	else
		say(checks, check, OK, NULL, "you can %s through %s (mode %04o)",
		    is_control ? "ask" : "send profiles", address.sun_path, status.st_mode & 0777);
	return 0;
}

static void check_daemon(json_t *checks)
{
	int ingest = check_socket(checks, "ingest socket", INGEST_SOCKET);
	struct problem problem = {0};
	struct buf query = {0};
	const char *error;
	json_t *status;

	if ((ingest < 0 && ingest != -EACCES) ||
	    check_socket(checks, "control socket", CONTROL_SOCKET) < 0)
		return;
	if ((ingest == 0 && socket_sync(&problem) < 0) ||
	    control_ask_json("status", &query, NULL, &status, &problem) != EXIT_DONE) {
		say(checks, "daemon", FAILED, "read its log, and check that it is not stopped",
		    "%s", problem.cause);
		buf_free(&query);
		return;
	}
	if ((error = text_at(json_object_get(status, "database"), "error")))
		say(checks, "daemon", FAILED, "free some space in its state directory; see its log",
		    "it cannot write its database: %s", error);
	else if ((error = text_at(json_object_get(status, "listen"), "error")))
		say(checks, "daemon", WARNING,
		    "check its listen setting, and what else uses that port",
		    "it answers here, but cannot listen for hosts: %s", error);
	else
		say(checks, "daemon", OK, NULL, "memprofd %s answers, as pid %" PRId64,
		    text_at(status, "version"), number_at(status, "pid"));
	json_decref(status);
	buf_free(&query);
}

static void check_runtime(json_t *checks)
{
	struct problem problem;
	char path[PATH_MAX];

	if (installation_library(RUNTIME_LIBRARY, path, &problem))
		say(checks, "runtime", OK, NULL, "%s", path);
	else
		say(checks, "runtime", FAILED, problem.hint, "%s", problem.cause);
}

static void check_debug_info(json_t *checks, const struct binary *binary)
{
	bool has_names = elf_section(binary->file, ".symtab").size ||
			 elf_section(binary->file, ".gnu_debugdata").size;
	struct debug_files files;
	struct problem problem;

	debug_files_init(&files, binary->path, UNKNOWN);
	if (debug_files_read_or_find(&files, debug_files_add(&files, binary->path)))
		debug_info_find_all_parts(&files.info);
	if (debug_files_describe_fault(&files, &problem))
		say(checks, "debug information", WARNING, problem.hint, "%s", problem.cause);
	else if (files.has_info)
		say(checks, "debug information", OK, NULL, "in %s",
		    files.source ? debug_files_at(&files, files.source)->path : "the file");
	else
		say(checks, "debug information", WARNING,
		    "compile with -g, install its -dbgsym package, set debuginfod, or run 'memprofctl symbols add FILE'",
		    "none, so frames show %s",
		    has_names ? "functions but no lines" : "exported functions or addresses");
	debug_files_free(&files);
}

static void check_symbols(json_t *checks, const struct binary *binary)
{
	struct build_id id = elf_build_id(binary->file);
	char text[BUILD_ID_TEXT_SIZE];

	text_hex(text, id.bytes, id.size);
	if (id.size)
		say(checks, "build id", OK, NULL, "%s", text);
	else
		say(checks, "build id", WARNING, "link with -Wl,--build-id",
		    "none, so a stripped copy or a debug file cannot be matched to it");
	check_debug_info(checks, binary);
}

static void check_frames(json_t *checks, const struct binary *binary)
{
	bool counts = binary->is_instrumented || binary->obstacle == OBSTACLE_LLVM_RUNTIME;
	int64_t functions, framed;

	binary_count_frames(binary, &functions, &framed);
	/* The linker gives every program one entry, for its calls to other modules. */
	if (!framed && functions <= 1)
		say(checks, "frame pointers", WARNING, "compile with -fasynchronous-unwind-tables",
		    "it has no unwind tables, so stacks end at its first frame");
	else if (2 * framed >= functions - 1)
		say(checks, "frame pointers", OK, NULL, "kept");
	else if (counts)
		say(checks, "frame pointers", WARNING, "compile with $(memprofctl flags --compile)",
		    "omitted, which makes tracking every allocation slower");
	else
		say(checks, "frame pointers", OK, NULL,
		    "omitted; stacks come from its unwind tables instead");
}

static void check_allocator(json_t *checks, const struct binary *binary)
{
	bool works = binary->obstacle == OBSTACLE_LLVM_RUNTIME ||
		     binary->obstacle >= OBSTACLE_SIDE_ALLOCATOR;
	struct problem problem;

	if (binary->obstacle) {
		binary_describe_obstacle(binary, &problem);
		say(checks, "allocator", works ? WARNING : FAILED, problem.hint, "%s",
		    problem.cause);
	} else if (binary->allocator_comes_first) {
		say(checks, "allocator", WARNING, "put $(memprofctl flags --link) before it",
		    "%s is linked ahead of the runtime, so only 'memprofctl run' can intercept it",
		    binary->allocator);
	} else {
		say(checks, "allocator", OK, NULL, "%s, which can be intercepted",
		    binary->allocator ? binary->allocator : "libc's malloc");
	}
}

static void check_counting(json_t *checks, const struct binary *binary)
{
	if (binary->obstacle && binary->obstacle < OBSTACLE_SIDE_ALLOCATOR)
		return;
	if (!binary->is_instrumented)
		say(checks, "access counts", OK, NULL,
		    "not compiled in; for those, build with " BOTH_FLAGS);
	else if (!binary->links_libc_counting)
		say(checks, "access counts", WARNING, "link with $(memprofctl flags --link)",
		    "compiled in, but accesses by libc's functions are left out");
	else
		say(checks, "access counts", OK, NULL, "compiled in");
}

/* `pid` is UNKNOWN for a program that would be started from here. */
static void check_language(json_t *checks, const struct language *language, int64_t pid)
{
	const char *value = NULL;
	char *own = NULL, fix[128];

	if (!language->variable) {
		say(checks, "language", OK, NULL,
		    "%s keeps its objects outside malloc; they show with --kind mmap",
		    language->name);
		return;
	}
	value = pid == UNKNOWN ? getenv(language->variable)
			       : (own = running_variable(pid, language->variable));
	snprintf(fix, sizeof fix, "start it with %s=%s, which costs some speed", language->variable,
		 language->value);
	/* Python's malloc_debug goes through malloc too. */
	if (value && strncmp(value, language->value, strlen(language->value)) == 0)
		say(checks, "language", OK, NULL, "%s, whose objects go through malloc with %s=%s",
		    language->name, language->variable, value);
	else
		say(checks, "language", WARNING, fix,
		    "%s keeps small objects outside malloc; they show only with --kind mmap",
		    language->name);
	free(own);
}

static void check_binary(json_t *checks, const char *command, int64_t pid)
{
	struct problem problem;
	struct binary binary;

	if (!binary_open(&binary, command, &problem)) {
		say(checks, "program", FAILED, "give the path of an executable", "%s",
		    problem.cause);
		return;
	}
	say(checks, "program", OK, NULL, "%s%s", binary.path,
	    binary.is_script ? ", the script's interpreter" : "");
	if (binary.obstacle != OBSTACLE_FOREIGN) {
		check_symbols(checks, &binary);
		check_frames(checks, &binary);
	}
	check_allocator(checks, &binary);
	if (language_of(&binary))
		check_language(checks, language_of(&binary), pid);
	check_counting(checks, &binary);
	binary_close(&binary);
}

/* Says nothing if the daemon cannot be asked, since check_daemon has. */
static void check_reports(json_t *checks, int64_t pid)
{
	json_t *answer, *process;
	struct problem problem;
	struct buf query = {0};
	char text[24];

	snprintf(text, sizeof text, "%" PRId64, pid);
	control_put_parameter(&query, "pid", text);
	if (control_ask_json("processes", &query, NULL, &answer, &problem) == EXIT_DONE) {
		process = json_array_get(json_object_get(answer, "rows"), 0);
		if (!process || text_at(process, "ended"))
			say(checks, "reports", WARNING,
			    "check that it can reach the ingest socket, and wait until it allocates",
			    "the daemon has none from this process");
		else if (json_array_size(json_object_get(process, "gaps")))
			say(checks, "reports", WARNING,
			    "see the warnings of 'memprofctl query --pid'",
			    "they arrive as service %s, but have gaps",
			    text_at(process, "service"));
		else
			say(checks, "reports", OK, NULL, "they arrive as service %s",
			    text_at(process, "service"));
		json_decref(answer);
	}
	buf_free(&query);
}

static void check_process(json_t *checks, int64_t pid)
{
	char path[PATH_MAX];
	int rc = running_program(pid, path);

	if (rc < 0) {
		say(checks, "process", FAILED,
		    rc == -ENOENT ? "give the pid of a running program" : "run doctor as root",
		    "cannot inspect process %" PRId64 ": %s", pid,
		    strerror(rc == -ENOENT ? ESRCH : -rc));
		return;
	}
	if (running_has_mapped(pid, "/" RUNTIME_LIBRARY)) {
		say(checks, "process", OK, NULL, "%" PRId64 " has the runtime loaded", pid);
		check_reports(checks, pid);
	} else {
		say(checks, "process", FAILED,
		    "use 'memprofctl attach', or start it again with 'memprofctl run'",
		    "%" PRId64 " does not have the runtime loaded", pid);
	}
	check_binary(checks, path, pid);
}

static int run_doctor(struct invocation *invocation)
{
	bool as_json = invocation_option(invocation, "json"), failed = false;
	json_t *checks, *check, *answer;
	size_t index;
	int64_t pid;

	if (invocation->operand_count > 1)
		return fail_usage(invocation->command, "give one program at a time");
	checks = json_array();
	check_daemon(checks);
	check_runtime(checks);
	if (invocation->operand_count && parse_count(invocation->operands[0], &pid))
		check_process(checks, pid);
	else if (invocation->operand_count)
		check_binary(checks, invocation->operands[0], UNKNOWN);
	json_array_foreach (checks, index, check) {
		failed |= strcmp(text_at(check, "result"), verdict_names[FAILED]) == 0;
		if (as_json)
			continue;
		print_line("%-8s %-18s %s", text_at(check, "result"), text_at(check, "check"),
			   text_at(check, "finding"));
		if (text_at(check, "fix"))
			print_line("%-27s fix: %s", "", text_at(check, "fix"));
	}
	answer = json_pack("{sb so}", "ok", !failed, "checks", checks);
	if (as_json)
		print_json(answer);
	json_decref(answer);
	return failed ? EXIT_FAILED : EXIT_DONE;
}

COMMAND(doctor) = {
	.name = "doctor",
	.topic = TOPIC_MAINTAIN,
	.reach = REACH_SENDS,
	.operands = "[BINARY | PID]",
	.summary = "check the set-up, and whether a program can be profiled",
	.description =
		"Checks the daemon and the permissions of its sockets; and of a program, the\n"
		"build id, debug information, frame pointers and allocator. Says how to fix\n"
		"each fault. Of a running process, it also checks that the runtime is loaded\n"
		"and that its reports arrive. Exits with 1 if a fault prevents profiling.",
	.example = "memprofctl doctor /usr/sbin/nginx",
	.options = report_options,
	.run = run_doctor,
};
