// matchers ROUNDS: GoogleMock's expectations and matchers.
#include <gmock/gmock.h>

#include "rounds.h"

using namespace testing;

struct Store {
	MOCK_METHOD(int, put, (const std::string &key, const std::vector<int> &values));
};

static void one_round()
{
	StrictMock<Store> store;

	EXPECT_CALL(store, put(StartsWith("customer"), UnorderedElementsAre(Gt(2), 1, Le(2))))
		.Times(3)
		.WillRepeatedly(Return(7));
	for (int i = 0; i < 3; i++)
		REQUIRE(store.put("customer number " + PrintToString(i * 7919), {1, 2, 3 + i}) ==
			7);
}

int main(int count, char **given)
{
	InitGoogleMock(&count, given);
	run_rounds(strtol(given[1], nullptr, 10), one_round);
}
