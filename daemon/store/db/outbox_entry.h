/* The column `snapshot` of the table `outbox`. */
#pragma once

enum outbox_snapshot {
	SNAPSHOT_NONE,
	SNAPSHOT_PART,
	SNAPSHOT_END,
};
