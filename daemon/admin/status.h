/* The daemon's own health. */
#pragma once

#include "daemon/query/engine/report.h"

report_function status_report;
