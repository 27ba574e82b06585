/* Reading /proc's texts, and what of a title may be kept. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "proto/model/residency.h"

static void a_title_keeps_no_argument(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"postgres: checkpointer ", "postgres: checkpointer"},
		{"postgres: 15/main: logical replication launcher ",
		 "postgres: 15/main: logical replication launcher"},
		{"postgres: alice shop 10.0.0.1(4242) SELECT", "postgres: alice shop"},
		{"nginx: master process /usr/sbin/nginx -g env KEY=x", "nginx: master process"},
		{"app: serve --token secret", "app: serve"},
		{"app: password=secret", ""},
		{"sshd: /usr/sbin/sshd -D", ""},
		{"mysql -psecret", ""},
		{"/usr/bin/app serve note: secret", ""},
		{"app: ", ""},
		{"", ""},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct residency residency = residency_of(UNKNOWN);

		residency_add_title(&residency, cases[i][0]);
		assert_string_equal(residency.title, cases[i][1]);
	}
}

static void a_line_that_is_missing_or_cut_is_unknown(void **state UNUSED)
{
	struct residency residency = residency_from_status(
		"Name:\tnode --key x\nPPid:\t0\nVmHWM:\t  9 kB\nVmRSS:\t  8 kB\nRssAnon:\t  12");

	assert_string_equal(residency.title, "node");
	assert_int_equal(residency.peak_resident_bytes, 9 * 1024);
	assert_int_equal(residency.resident_bytes, 8 * 1024);
	assert_int_equal(residency.anonymous_bytes, UNKNOWN);
	assert_int_equal(residency.swap_bytes, UNKNOWN);
	assert_int_equal(residency.parent_pid, UNKNOWN);
	/* Before Linux 5.3, the file has no parts. */
	residency_add_rollup(&residency, "[rollup]\nRss: 8 kB\nPss: 4 kB\nSwapPss: 0 kB\n");
	assert_int_equal(residency_pss_bytes(&residency), UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_title_keeps_no_argument),
		cmocka_unit_test(a_line_that_is_missing_or_cut_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
