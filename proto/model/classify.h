/* Cold, notcold or hot: the class that clang gives a context when it applies a profile. */
#pragma once

#include "proto/model/mib.h"

enum mib_class {
	CLASS_UNKNOWN,
	CLASS_NOTCOLD,
	CLASS_COLD,
	CLASS_HOT,
};

/* Densities are in accesses per byte per second. */
struct thresholds {
	float cold_density;
	int64_t cold_lifetime_ms;
	float hot_density;
};

#define CLANG_THRESHOLDS ((struct thresholds){0.05F, 200 * SECOND_MS, 1000})

/* Whether the MIB has every field that the class depends on. */
bool mib_can_classify(const struct mib *mib);

enum mib_class mib_classify(const struct mib *mib, const struct thresholds *thresholds);

/* NULL for CLASS_UNKNOWN. */
const char *mib_class_name(enum mib_class class);
