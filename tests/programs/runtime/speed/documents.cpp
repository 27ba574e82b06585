// documents ROUNDS [hold]: parses, changes and prints JSON with nlohmann's library.
#include <nlohmann/json.hpp>

#include "rounds.h"

using nlohmann::json;

static std::string text;
static std::vector<json> held;
static bool holds;

static void one_round()
{
	json document = json::parse(text);

	for (json &order : document)
		order["total"] = order["price"].get<double>() * (double)order["items"].size();
	REQUIRE(document.dump().size() > text.size());
	if (holds)
		held.push_back(std::move(document));
}

int main(int count, char **given) // NOLINT(bugprone-exception-escape)
{
	json orders;

	for (int i = 0; i < 10; i++)
		orders.push_back({{"id", i},
				  {"customer",
				   {{"name", "customer number " + std::to_string(i * 7919)},
				    {"active", i % 2 == 0}}},
				  {"items", {"bolt", "a washer of the larger kind", i * 31}},
				  {"price", i * 1.25}});
	text = orders.dump();
	holds = count > 2;
	run_rounds(strtol(given[1], nullptr, 10), one_round);
}
