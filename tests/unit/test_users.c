/* The users' shares of the daemon's memory and descriptors. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "daemon/store/write/users.h"

#define MAX_MEMORY 9600 /* half of it is for the users */

static int64_t take_all_memory(struct users *users, int64_t uid,
			       bool may_take(const struct users *, const struct user *, int64_t))
{
	struct user *user = users_get(users, uid);

	while (may_take(users, user, MAX_MEMORY))
		users_add_bytes(users, user, 1);
	return user->bytes;
}

static void each_user_leaves_an_eighth_for_the_next(void **state UNUSED)
{
	struct users users = users_new();

	assert_int_equal(take_all_memory(&users, 1, users_have_room_for_frames), 3200);
	assert_int_equal(take_all_memory(&users, 1, users_have_memory), 4200);
	assert_int_equal(take_all_memory(&users, 2, users_have_memory), 525);
	assert_int_equal(take_all_memory(&users, 3, users_have_room_for_frames), 50);
	users_add_bytes(&users, users_get(&users, 1), -4200);
	assert_true(users_have_memory(&users, users_get(&users, 2), MAX_MEMORY));
	users_free(&users);
}

static void descriptors_are_shared_likewise(void **state UNUSED)
{
	static const int64_t shares[] = {56, 7, 1, 0};
	struct users users = users_new();

	for (size_t uid = 0; uid < COUNT_OF(shares); uid++) {
		struct user *user = users_get(&users, (int64_t)uid);

		while (users_have_descriptor(&users, user, 64))
			users_add_descriptors(&users, user, 1);
		assert_int_equal(user->descriptors, shares[uid]);
	}
	users_free(&users);
}

static void only_users_who_hold_something_are_remembered(void **state UNUSED)
{
	struct users users = users_new();
	struct user *holding = users_get(&users, 1), *connected;

	users_add_bytes(&users, holding, 10);
	connected = users_get(&users, 2);
	connected->connections++;
	for (int64_t uid = 3; uid < 100000; uid++)
		assert_non_null(users_get(&users, uid));
	assert_in_range(users.by_uid.count, 2, 100);
	assert_ptr_equal(users_get(&users, 1), holding);
	assert_ptr_equal(users_get(&users, 2), connected);
	users_free(&users);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_user_leaves_an_eighth_for_the_next),
		cmocka_unit_test(descriptors_are_shared_likewise),
		cmocka_unit_test(only_users_who_hold_something_are_remembered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
