#include "proto/model/classify.h"

bool mib_can_classify(const struct mib *mib)
{
	return mib->AllocCount > 0 && mib->TotalSize != UNKNOWN && mib->TotalLifetime != UNKNOWN &&
	       mib->TotalLifetimeAccessDensity != UNKNOWN;
}

enum mib_class mib_classify(const struct mib *mib, const struct thresholds *thresholds)
{
	/* Single precision, as in clang: its rounding decides the cases at a threshold. */
	float density, lifetime_ms;

	if (!mib_can_classify(mib))
		return CLASS_UNKNOWN;
	density = (float)mib->TotalLifetimeAccessDensity / (float)mib->AllocCount / 100;
	lifetime_ms = (float)mib->TotalLifetime / (float)mib->AllocCount;
	if (density < thresholds->cold_density &&
	    lifetime_ms >= (float)thresholds->cold_lifetime_ms)
		return CLASS_COLD;
	return density > thresholds->hot_density ? CLASS_HOT : CLASS_NOTCOLD;
}

const char *mib_class_name(enum mib_class class)
{
	static const char *const names[] = {
		[CLASS_NOTCOLD] = "notcold", [CLASS_COLD] = "cold", [CLASS_HOT] = "hot"};

	return names[class];
}
