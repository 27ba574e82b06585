/* Allocates through the standard library, from functions with long names. */
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

namespace warehouse_abi_v3_11_2::detail::inventory
{

template <typename Key> struct Ledger {
	std::map<Key, std::string> entries;	// NOLINT(misc-non-private-member-*)
	std::vector<std::shared_ptr<Key>> keys; // NOLINT(misc-non-private-member-*)

	__attribute__((noinline)) void record_arrival(Key key)
	{
		entries[key] = std::string(900, 'a');
	}

	__attribute__((noinline)) void record_departure(Key key)
	{
		keys.push_back(std::make_shared<Key>(key));
	}
};

} // namespace warehouse_abi_v3_11_2::detail::inventory

int main()
{
	warehouse_abi_v3_11_2::detail::inventory::Ledger<int> ledger;
	std::ostringstream summary;

	for (int key = 0; key < 100; key++) {
		ledger.record_arrival(key);
		ledger.record_departure(key);
		summary << ledger.entries[key];
	}
	return summary.str().empty();
}
