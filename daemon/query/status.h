/* The daemon's own health. */
#pragma once

#include "daemon/query/report.h"

report_function status_report;
