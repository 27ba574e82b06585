// shared_pointers ROUNDS: libstdc++ counts references with locks once a process has a second
// thread.
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "rounds.h"

static void one_round()
{
	static std::map<int, std::shared_ptr<std::string>> texts;

	for (int i = 0; i < 2000; i++)
		texts[i] = std::make_shared<std::string>(20 + i % 200, 'x');
	for (int i = 0; i < 5; i++) {
		std::vector<std::shared_ptr<std::string>> copies;

		for (const auto &entry : texts)
			copies.push_back(entry.second); // NOLINT: growing is part of the work
		used(copies.data());
	}
}

int main(int, char **given)
{
	run_rounds(strtol(given[1], nullptr, 10), one_round);
}
