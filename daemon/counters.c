#include "daemon/counters.h"

struct counters counters;
