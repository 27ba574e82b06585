/*
 * Guards the cluster's layout: its shards, their order and their weights. FINAL merges the versions
 * of a row only within one shard. So if the layout changed, new versions would go to other shards
 * than the old ones, and both would count. Each server records its layout in the table `layout`.
 */
#pragma once

#include "daemon/clickhouse/script.h"

/*
 * Fails unless the server in use still has the layout that it has recorded. Tables without a
 * record, such as the first release made, get one if all their rows are on the right shards.
 */
int layout_check(struct link *link, struct problem *problem);

/* Makes what the servers lack, unless that would change the layout. `cluster` may be NULL. */
int layout_create(struct link *link, const char *cluster, struct problem *problem);

/* Moves all rows to the shards that the cluster has now. It can be run again after a failure. */
int layout_rebalance(struct link *link, const char *cluster, struct problem *problem);
