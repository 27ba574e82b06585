/*
 * Moves every row to the shard that the cluster's present layout gives it. Each server's table is
 * set aside and inserted again through the distributed table. A row that is copied twice replaces
 * itself, so the work can start over after a failure at any point.
 */
#pragma once

#include "daemon/clickhouse/script.h"

/* Fails the script if a server has tables that cannot be moved in this way. */
void rebalance_check(struct script *script);

/* Collectors must be kept from reading and writing meanwhile. */
void rebalance_rows(struct script *script, const char *cluster);
