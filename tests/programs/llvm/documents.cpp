// Builds, prints, parses and patches JSON, through several hundred allocation contexts.
#include <nlohmann/json.hpp>

using nlohmann::json;

static json order(int number)
{
	json items = json::array();

	for (int i = 0; i <= number % 4; i++)
		items.push_back({{"name", "a rather long item name " + std::to_string(i)},
				 {"price", 1.5 * i}});
	return {{"id", number}, {"items", items}, {"tags", {"new", "paid"}}};
}

__attribute__((noinline)) static bool survives_editing(int count)
{
	json orders;

	for (int i = 0; i < count; i++)
		orders["order " + std::to_string(i)] = order(i);
	json parsed = json::parse(orders.dump(2));
	parsed["order 3"]["items"][0]["price"] = "free of charge, this time";
	return orders.flatten().unflatten() == parsed;
}

int main() // NOLINT(bugprone-exception-escape): the documents are well formed
{
	return survives_editing(20) || survives_editing(15) || survives_editing(10) ||
	       survives_editing(5);
}
