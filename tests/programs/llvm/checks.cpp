// Makes virtual and indirect calls, for -fsanitize=cfi to check and count.
struct Shape {
	virtual ~Shape() = default;
	virtual int corners() const = 0;
};

struct Square : Shape {
	int corners() const override
	{
		return 4;
	}
};

__attribute__((noinline)) int ask(const Shape *shape)
{
	return shape->corners();
}

static int twice(int value)
{
	return 2 * value;
}

int main()
{
	int (*volatile function)(int) = twice;
	Square square;
	int sum = 0;

	for (volatile int i = 0; i < 7; i = i + 1)
		sum += ask(&square);
	for (volatile int i = 0; i < 3; i = i + 1)
		sum += function(i);
	return sum != 34;
}
