#include "proto/model/totals.h"

struct tally tally_take_new(struct tally *stored, const struct tally *total)
{
	struct tally more;

	if (total->count <= stored->count)
		return (struct tally){0};
	more = (struct tally){total->count - stored->count, MAX(total->bytes - stored->bytes, 0),
			      MAX(total->samples - stored->samples, 0),
			      MAX(total->count_variance - stored->count_variance, 0),
			      MAX(total->bytes_variance - stored->bytes_variance, 0)};
	more.samples = MIN(more.samples, more.count);
	*stored = *total;
	return more;
}

struct mib mib_take_new(struct mib *stored, const struct mib *total)
{
	struct mib more = *total;

	if (total->AllocCount <= stored->AllocCount)
		return (struct mib){0};
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++) {
		if (mib_fields[i].rule != MIB_SUM || total->field[i] == UNKNOWN)
			continue;
		more.field[i] = MAX(total->field[i] - stored->field[i], 0);
		stored->field[i] = total->field[i];
	}
	return more;
}
