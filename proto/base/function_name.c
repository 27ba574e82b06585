#include "proto/base/function_name.h"

#include <ctype.h>

#define ANONYMOUS "(anonymous namespace)::"
#define ABI_TAG "[abi:"
#define OPERATOR "operator"

static bool is_word(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

/* The length of an operator's name at `at`, whose brackets must not be paired; or 0. */
static size_t operator_size(const char *name, const char *at)
{
	const char *end;

	if (at[0] != OPERATOR[0] || at[1] != OPERATOR[1] ||
	    strncmp(at, OPERATOR, strlen(OPERATOR)) != 0 || (at > name && is_word(at[-1])))
		return 0;
	end = at + strlen(OPERATOR);
	if (is_word(*end))
		return 0;
	return strlen(OPERATOR) + (strncmp(end, "()", 2) == 0 ? 2 : strspn(end, "<>=-"));
}

const char *function_name_start(const char *name)
{
	const char *start = name;
	size_t depth = 0;

	for (const char *at = name; *at; at++) {
		bool opens_parameters = *at == '(' && at > name && at[-1] != ' ' && at[-1] != ':';

		if (!depth && (opens_parameters || operator_size(name, at)))
			return start;
		if (*at == '<' || *at == '(')
			depth++;
		else if (depth && (*at == '>' || *at == ')'))
			depth--;
		else if (!depth && *at == ' ')
			start = at + 1;
	}
	return name;
}

size_t function_name_size(const char *name)
{
	static const char *const suffixes[] = {".isra.", ".constprop.", ".part.",   ".lto_priv.",
					       ".llvm.", ".cold",	" [clone ."};
	size_t size = strlen(name);

	if (!strchr(name, '.'))
		return size;
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		const char *found = strstr(name, suffixes[i]);

		if (found && found > name)
			size = MIN(size, (size_t)(found - name));
	}
	return size;
}

static void put_without_arguments(struct buf *out, const char *name, bool brackets)
{
	const char *at = function_name_start(name);
	size_t depth = 0;

	/*
	 * Keeps Rust's "<T as Trait>::method" whole, because the brackets hold what tells it apart.
	 */
	if (*at == '<') {
		buf_put_text(out, at);
		return;
	}
	while (*at) {
		size_t size = operator_size(name, at);
		bool opens = *at == '<' || *at == '(', closes = depth && (*at == '>' || *at == ')');

		if (*at == '(' && strncmp(at, ANONYMOUS, strlen(ANONYMOUS)) == 0) {
			at += strlen(ANONYMOUS);
			continue;
		}
		if (*at == '[' && strncmp(at, ABI_TAG, strlen(ABI_TAG)) == 0 && strchr(at, ']')) {
			at = strchr(at, ']') + 1;
			continue;
		}
		depth -= closes;
		if (!depth && (brackets || !(opens || closes)))
			buf_put(out, at, MAX(size, 1));
		if (!brackets && !depth && *at == ')' && !strstr(at, "::"))
			return;
		depth += opens;
		at += MAX(size, 1);
	}
}

void function_name_put_brief(struct buf *out, const char *name)
{
	put_without_arguments(out, name, true);
}

void function_name_put_plain(struct buf *out, const char *name)
{
	put_without_arguments(out, name, false);
}

static bool is_lambda(const char *part)
{
	return strchr("{$'", *part) || strncmp(part, OPERATOR "()", strlen(OPERATOR "()")) == 0;
}

/* "<alloc::vec::Vec<T> as core::clone::Clone>::clone" becomes "<Vec<T> as Clone>::clone". */
static void put_without_paths(struct buf *out, const char *name)
{
	while (*name) {
		size_t size = 0;

		while (is_word(name[size]))
			size++;
		if (size && strncmp(name + size, "::", 2) == 0 && !is_lambda(name + size + 2)) {
			name += size + 2;
			continue;
		}
		buf_put(out, name, MAX(size, 1));
		name += MAX(size, 1);
	}
}

void function_name_put_short(struct buf *out, const char *plain, size_t parts)
{
	const char *start = plain + strlen(plain);

	if (plain[0] == '<' && parts != SIZE_MAX) {
		put_without_paths(out, plain);
		return;
	}
	for (; start > plain; start--)
		if (start - plain >= 2 && memcmp(start - 2, "::", 2) == 0 && !is_lambda(start) &&
		    !--parts)
			break;
	buf_put_text(out, start);
}
