#include "client/runtime/core/sampler.h"

#include <string.h>

#define LN_2 0.6931471805599453
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023

/* SplitMix64, mapped to (0, 1]. */
static double uniform(uint64_t *random)
{
	uint64_t bits = *random += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (double)(((bits ^ bits >> 31) >> 11) + 1) * 0x1p-53;
}

/* These two series spare every profiled program the loading of libm. */
static double natural_log(double value)
{
	const uint64_t fraction_mask = ((uint64_t)1 << FRACTION_BITS) - 1;
	double mantissa, ratio, sum = 0;
	uint64_t bits;
	int exponent;

	memcpy(&bits, &value, sizeof bits);
	exponent = (int)(bits >> FRACTION_BITS) - EXPONENT_BIAS;
	bits = (bits & fraction_mask) | (uint64_t)EXPONENT_BIAS << FRACTION_BITS;
	memcpy(&mantissa, &bits, sizeof bits);
	/* ln m = 2 artanh((m - 1) / (m + 1)), with m in [1, 2). */
	ratio = (mantissa - 1) / (mantissa + 1);
#pragma GCC unroll 16
	for (int power = 27; power > 0; power -= 2)
		sum = sum * (ratio * ratio) + 1.0 / power;
	return exponent * LN_2 + 2 * ratio * sum;
}

/* 1 - exp(-x), precise for small x too. */
static double chance(double x)
{
	double p = 0;
	int halvings = 0;

	if (x > 40)
		return 1;
	for (; x > 0x1p-6; halvings++)
		x /= 2;
#pragma GCC unroll 8
	for (int term = 7; term > 0; term--)
		p = x * (1.0 / term) * (1 - p);
	while (halvings--)
		p *= 2 - p;
	return p;
}

uint64_t sampler_distance(uint64_t *random, int64_t mean)
{
	return (uint64_t)(-natural_log(uniform(random)) * (double)mean);
}

uint32_t sampler_weight(uint64_t *random, int64_t mean, size_t size)
{
	double exact = 1 / chance(((double)size + 1) / (double)mean);
	uint32_t whole = (uint32_t)exact;

	return whole + (uniform(random) <= exact - whole);
}
