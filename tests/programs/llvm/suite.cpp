// Registers and runs tests with googletest, whose sources are compiled along.
#include <gtest/gtest.h>

TEST(Strings, Join)
{
	EXPECT_EQ(std::string(40, 'a') + "b", std::string(40, 'a') + 'b');
}

int main(int argc, char **argv)
{
	testing::InitGoogleTest(&argc, argv);
	return RUN_ALL_TESTS();
}
