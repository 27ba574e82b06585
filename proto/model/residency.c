#include "proto/model/residency.h"

#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"
#define NAME_CHARACTERS LETTERS "0123456789./"
#define TITLE_WORDS 3
/* More than any address space holds, so that sums of figures cannot overflow. */
#define MOST_BYTES ((int64_t)1 << 57)

struct residency residency_of(int64_t resident_bytes)
{
	struct residency residency = {0};

	for (size_t i = 0; i < RESIDENCY_FIELD_COUNT; i++)
		residency.field[i] = UNKNOWN;
	residency.resident_bytes = MIN(resident_bytes, MOST_BYTES);
	return residency;
}

/* `key` starts with a newline. A line that was cut short has no value. */
static int64_t number_after(const char *text, const char *key, int64_t unit)
{
	const char *line = strstr(text, key);
	int64_t number = line ? strtoll(line + strlen(key), NULL, 10) : UNKNOWN;

	return number < 0 || number > MOST_BYTES / unit || !strchr(line + 1, '\n') ? UNKNOWN
										   : number * unit;
}

static int64_t bytes_after(const char *text, const char *key)
{
	return number_after(text, key, 1024);
}

struct residency residency_from_status(const char *text)
{
	static const char name_key[] = "Name:\t";
	struct residency residency = residency_of(bytes_after(text, "\nVmRSS:"));

	residency.peak_resident_bytes = bytes_after(text, "\nVmHWM:");
	residency.anonymous_bytes = bytes_after(text, "\nRssAnon:");
	residency.file_bytes = bytes_after(text, "\nRssFile:");
	residency.shared_bytes = bytes_after(text, "\nRssShmem:");
	residency.swap_bytes = bytes_after(text, "\nVmSwap:");
	/* The kernel gives 0 for a parent outside the reader's pid namespace. */
	if (!(residency.parent_pid = number_after(text, "\nPPid:", 1)))
		residency.parent_pid = UNKNOWN;
	if (strncmp(text, name_key, strlen(name_key)) == 0) {
		const char *name = text + strlen(name_key);

		/* Some programs name themselves after their whole command line. */
		residency_set_title(&residency,
				    (struct slice){(const uint8_t *)name, strcspn(name, " \n")});
	}
	return residency;
}

void residency_add_rollup(struct residency *residency, const char *text)
{
	residency->pss_anonymous_bytes = bytes_after(text, "\nPss_Anon:");
	residency->pss_file_bytes = bytes_after(text, "\nPss_File:");
	residency->pss_shared_bytes = bytes_after(text, "\nPss_Shmem:");
	residency->pss_swap_bytes = bytes_after(text, "\nSwapPss:");
}

/* The length of a leading "NAME: " without its space, or 0. */
static size_t label_size(const char *text)
{
	size_t size = strspn(text, NAME_CHARACTERS);

	return size && text[size] == ':' && text[size + 1] == ' ' ? size + 1 : 0;
}

void residency_add_title(struct residency *residency, const char *first_argument)
{
	size_t size = label_size(first_argument), second;

	if (!size)
		return;
	/* PostgreSQL puts its cluster's name next, as in "postgres: 15/main: checkpointer". */
	if ((second = label_size(first_argument + size + 1)))
		size += 1 + second;
	for (int words = 0; words < TITLE_WORDS && first_argument[size] == ' '; words++) {
		const char *word = first_argument + size + 1;
		size_t length = strspn(word, LETTERS);

		if (!length || word[0] == '-' || (word[length] && word[length] != ' '))
			break;
		size += 1 + length;
	}
	if (first_argument[size - 1] != ':')
		residency_set_title(residency,
				    (struct slice){(const uint8_t *)first_argument, size});
}

void residency_set_title(struct residency *residency, struct slice text)
{
	memset(residency->title, 0, sizeof residency->title);
	for (size_t i = 0; i < MIN(text.size, sizeof residency->title - 1); i++)
		residency->title[i] =
			(char)(text.data[i] >= ' ' && text.data[i] <= '~' ? text.data[i] : '?');
}

int64_t residency_pss_bytes(const struct residency *residency)
{
	return add_known(residency->pss_anonymous_bytes,
			 add_known(residency->pss_file_bytes, residency->pss_shared_bytes));
}

void code_residency(struct coder *coder, struct residency *residency)
{
	uint64_t count = code_bits(coder, RESIDENCY_FIELD_COUNT);
	struct slice title;

	for (size_t i = 0; i < RESIDENCY_FIELD_COUNT; i++)
		residency->field[i] =
			i < count ? code_within(coder, MIN(residency->field[i], MOST_BYTES),
						UNKNOWN, MOST_BYTES)
				  : UNKNOWN;
	for (; count > RESIDENCY_FIELD_COUNT && !coder->in.failed; count--)
		code_bits(coder, 0);
	title = code_bytes(coder, slice_of_text(residency->title), UINT8_MAX);
	if (!coder->out)
		residency_set_title(residency, title);
}
