// Functions whose names are hard to match with a glob. Each allocates an amount of its own.
#include <cstdlib>

#define KEEP __attribute__((noinline))

void *volatile sink;

static inline __attribute__((always_inline)) void churn(size_t size)
{
	sink = malloc(size);
	free(sink);
}

struct Pool {
	KEEP void take(size_t size) const
	{
		churn(size);
	}
};

static const Pool pool;

struct Doc {
	KEEP void serialize() const
	{
		churn(40000);
	}

	KEEP void parse()
	{
		pool.take(10000);
		sink = nullptr;
	}

	KEEP void parse_attachments()
	{
		churn(50000);
	}

	KEEP void operator[](size_t size)
	{
		churn(size);
	}
};

int main()
{
	auto lambda = [](size_t size) KEEP { churn(size); };
	Doc doc;

	for (int i = 0; i < 100; i++) {
		doc.serialize();
		doc.parse();
		doc.parse_attachments();
		doc[2048];
		lambda(1024);
	}
}
