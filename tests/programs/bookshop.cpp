/* The program of `./dev demo`: a nightly job whose report makes its heap peak, and which leaks. */
#include <cstdio>
#include <map>
#include <string>
#include <vector>

struct Order {
	std::string customer, title;
	int cents;
};

struct Receipt {
	char text[400];
};

static std::vector<Order> load_orders(int count)
{
	std::vector<Order> orders;

	orders.reserve(count);
	for (int i = 0; i < count; i++)
		orders.push_back({"customer " + std::to_string(i % 5000),
				  "A History of Memory, volume " + std::to_string(i % 97),
				  i % 4000});
	return orders;
}

static int send_receipt(const Order &order)
{
	Receipt *receipt = new Receipt;
	int size = snprintf(receipt->text, sizeof receipt->text, "Thank you, %s",
			    order.customer.c_str());

	if (order.cents < 400)
		return 0; /* forgets to delete the receipt */
	delete receipt;
	return size;
}

static size_t write_report(const std::vector<Order> &orders)
{
	std::map<std::string, std::vector<std::string>> pages;

	for (const Order &order : orders)
		pages[order.customer].push_back(order.title + std::string(200, '.'));
	return pages.size();
}

int main()
{
	std::vector<Order> orders = load_orders(200000);
	size_t sent = 0;

	for (const Order &order : orders)
		sent += send_receipt(order) > 0;
	printf("%zu receipts sent, %zu pages written\n", sent, write_report(orders));
	return 0;
}
