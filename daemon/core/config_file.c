#include "daemon/core/config_file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

#include "daemon/core/settings.h"

#define MAX_LINE_BYTES 4096
#define BLANKS " \t"
#define NO_BREAK_SPACE_START '\xc2'
#define NO_BREAK_SPACE_END 0xa0

struct reading {
	struct config *config;
	FILE *file;
	int line;
	int line_of[CONFIG_MAX_SETTINGS]; /* where each setting was found */
	bool failed;			  /* at `line` */
	struct problem problem;
};

static char *fail(struct reading *reading, const char *cause, const char *hint)
{
	problem_describe(&reading->problem, "%s", cause);
	problem_hint(&reading->problem, "%s", hint);
	reading->failed = true;
	return NULL;
}

/*
 * Gives inih one line at a time. It would treat an indented line as a continuation, and split a
 * long one.
 */
static char *next_line(char *line, int room, void *argument)
{
	struct reading *reading = argument;
	int size = 0, byte = 0;

	if (reading->failed || feof(reading->file))
		return NULL;
	reading->line++;
	while ((byte = getc(reading->file)) != EOF && byte != '\n' && byte != '\r') {
		if (!byte)
			return fail(reading, "it holds a NUL byte", "save the file as UTF-8 text");
		if (size == room - 1)
			return fail(reading, "the line is too long", "shorten it");
		/* Text copied from a web page has no-break spaces. */
		if (byte == NO_BREAK_SPACE_END && size && line[size - 1] == NO_BREAK_SPACE_START &&
		    !memchr(line, '"', (size_t)size)) {
			size--;
			byte = ' ';
		}
		if (size || !isblank(byte))
			line[size++] = (char)byte;
	}
	if (ferror(reading->file))
		return fail(reading, strerror(errno), "give --config a file that can be read");
	if (byte == '\r' && (byte = getc(reading->file)) != '\n')
		ungetc(byte, reading->file);
	line[size] = '\0';
	return line;
}

static bool is_comment(const char *text)
{
	return *text == '#' || *text == ';';
}

/* Takes off the quotes and a comment. False if a quote is open, or text follows it. */
static bool unquote(const char *value, char out[MAX_LINE_BYTES])
{
	const char *end = value;

	if (*value == '"' || *value == '\'') {
		const char *rest = end = strchr(value + 1, *value);

		if (!end)
			return false;
		rest += 1 + strspn(rest + 1, BLANKS);
		if (*rest && !is_comment(rest))
			return false;
		value++;
	} else {
		while (*end && !(is_comment(end) && (end == value || isblank(end[-1]))))
			end++;
		while (end > value && isblank(end[-1]))
			end--;
	}
	snprintf(out, MAX_LINE_BYTES, "%.*s", (int)(end - value), value);
	return true;
}

/* State_Dir is state-dir too. */
static const struct setting *find_setting(const char *key)
{
	char name[64] = "";

	for (size_t i = 0; key[i] && i + 1 < sizeof name; i++)
		name[i] = (char)(key[i] == '_' ? '-' : tolower((unsigned char)key[i]));
	return setting_named(name);
}

static bool take(struct reading *reading, const char *section, const char *key, const char *value)
{
	const struct setting *setting = find_setting(key);
	struct problem *problem = &reading->problem;
	char bare[MAX_LINE_BYTES];

	if (section[0] && strcasecmp(section, "memprofd") != 0) {
		problem_describe(problem, "%.100s is in a section [%s]", key, section);
		problem_hint(problem, "remove that heading; the file has no sections");
	} else if (!setting) {
		problem_describe(problem, "there is no setting '%.100s'", key);
		problem_hint(problem, "'memprofd --help' lists them");
	} else if (reading->line_of[setting - settings]) {
		problem_describe(problem, "%s is already set on line %d", setting->name,
				 reading->line_of[setting - settings]);
		problem_hint(problem, "remove one of the two");
	} else if (!unquote(value, bare)) {
		problem_describe(problem, "the quotes around the value of %s do not match", key);
		problem_hint(problem, "write %s = \"VALUE\"", setting->name);
	} else if (setting->kind->is_path && bare[0] != '/' &&
		   !(setting->kind->may_be_credential && bare[0] != '~' && !strchr(bare, '/'))) {
		problem_describe(problem, "'%.200s' is not an absolute path", bare);
		problem_hint(problem, "start it with /; neither ~ nor variables are expanded");
	} else {
		reading->line_of[setting - settings] = reading->line;
		return setting_apply(setting, reading->config, bare, problem) == 0;
	}
	return false;
}

static int on_setting(void *argument, const char *section, const char *key, const char *value)
{
	struct reading *reading = argument;

	reading->failed = !take(reading, section, key, value);
	return !reading->failed;
}

int config_file_read(struct config *config, FILE *file, const char *path, struct problem *problem)
{
	struct reading reading = {.config = config, .file = file};
	int wrong_line;

#ifdef HAVE_INI_SWITCHES
	ini_max_line = MAX_LINE_BYTES;
	ini_allow_inline_comments = false;
#endif
	wrong_line = ini_parse_stream(next_line, &reading, on_setting, &reading);
	if (wrong_line && (!reading.failed || wrong_line < reading.line)) {
		reading.line = wrong_line;
		fail(&reading, "this line is not a setting",
		     "write NAME = VALUE, or start a comment with #");
	}
	if (!reading.failed)
		return 0;
	problem_describe(problem, "%.200s:%d: %.290s", path, reading.line, reading.problem.cause);
	problem_hint(problem, "%s", reading.problem.hint);
	return -EBADMSG;
}
