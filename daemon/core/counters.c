#include "daemon/core/counters.h"

struct counters counters;
