/* Users' text, functions' names and globs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <jansson.h>

#include "proto/base/function_name.h"
#include "proto/base/text.h"
#include "proto/request/filter.h"

static void check(void (*put)(struct buf *, const char *), const char *text, const char *expected)
{
	struct buf out = {0};

	put(&out, text);
	assert_string_equal(buf_text(&out), expected);
	buf_free(&out);
}

static void put_valid(struct buf *out, const char *text)
{
	text_put_valid(out, slice_of_text(text));
}

static void invalid_bytes_are_spelt_out(void **state UNUSED)
{
	check(put_valid, "é 値 😀 \n\"", "é 値 😀 \n\"");
	check(put_valid, "\xff", "\\xff");
	check(put_valid, "\xc0\xaf", "\\xc0\\xaf");		      /* overlong */
	check(put_valid, "\xed\xa0\x80", "\\xed\\xa0\\x80");	      /* a surrogate */
	check(put_valid, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); /* past the last character */
	check(put_valid, "\xe5\x80", "\\xe5\\x80");		      /* cut short */
}

static void controls_are_spelt_out(void **state UNUSED)
{
	check(text_put_printable, "\x1b[2J\n\x7f é", "\\x1b[2J\\x0a\\x7f é");
	check(text_put_printable, "\xc2\x9b \xe2\x80\xa8", "\\u009b \\u2028");
}

/* jansson is the judge of what is valid. */
static void any_bytes_become_valid(void **state UNUSED)
{
	static const uint8_t edges[] = {0,    'a',  0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf,
					0xc1, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5};

	for (unsigned i = 0; i < 1U << 16; i++) {
		uint8_t bytes[] = {edges[i & 15], edges[i >> 4 & 15], edges[i >> 8 & 15],
				   edges[i >> 12]};
		json_t *before = json_stringn((const char *)bytes, sizeof bytes), *after;
		struct buf out = {0};

		text_put_valid(&out, (struct slice){bytes, sizeof bytes});
		after = json_string(buf_text(&out));
		assert_non_null(after);
		assert_int_equal(json_equal(before, after),
				 before && !memchr(bytes, 0, sizeof bytes));
		json_decref(before);
		json_decref(after);
		buf_free(&out);
	}
}

static void function_names(void **state UNUSED)
{
	static const char *const names[][3] = {
		{"main", "main", "main"},
		{"name[abi:cxx11]()", "name()", "name"},
		{"a::B<int>::f(char) const", "a::B<>::f() const", "a::B::f"},
		{"std::map<int, int> make<int>(int)", "make<>()", "make"},
		{"unsigned int* (anonymous namespace)::f<1>()", "f<>()", "f"},
		{"operator new[](unsigned long)", "operator new[]()", "operator new[]"},
		{"bool a::operator< <int>(int)", "a::operator< <>()", "a::operator< "},
		{"f(int)::{lambda()#1}::operator()() const",
		 "f()::{lambda()#1}::operator()() const", "f::{lambda#1}::operator()"},
		{"my_operator<int>::f()", "my_operator<>::f()", "my_operator::f"},
		{"<T as a::B>::f", "<T as a::B>::f", "<T as a::B>::f"},
	};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		check(function_name_put_brief, names[i][0], names[i][1]);
		check(function_name_put_plain, names[i][0], names[i][2]);
	}
	assert_int_equal(function_name_size("grow.part.0.isra.1"), 4);
	assert_int_equal(function_name_size("f() [clone .cold]"), 3);
	assert_int_equal(function_name_size("main.main"), 9);
}

static void globs(void **state UNUSED)
{
	static const char *const valid[] = {"a*", "[]]", "[!a-z]?", "operator\\[]", "\\\\"};
	static const char *const wrong[] = {"[", "[]", "[!", "[!]", "a[bc", "a\\"};

	for (size_t i = 0; i < COUNT_OF(valid); i++)
		assert_true(filter_glob_is_valid(valid[i]));
	for (size_t i = 0; i < COUNT_OF(wrong); i++)
		assert_false(filter_glob_is_valid(wrong[i]));
	assert_true(filter_matches("a[1]", "a[1]"));
	assert_true(filter_matches("a[1]", "a1"));
	assert_false(filter_matches("a\\*", "ab"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(invalid_bytes_are_spelt_out),
		cmocka_unit_test(controls_are_spelt_out),
		cmocka_unit_test(any_bytes_become_valid),
		cmocka_unit_test(function_names),
		cmocka_unit_test(globs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
