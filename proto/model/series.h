/* A series: all the processes whose figures are merged, because they ran the same way. */
#pragma once

#include "proto/model/fields.h"
#include "proto/model/limits.h"
#include "proto/model/mib.h"

/* A stored text spells an invalid byte with four characters, and JSON a control with six. */
#define STORED_MAX_NAME ((int64_t)4 * WIRE_MAX_NAME)
#define STORED_MAX_LABELS ((int64_t)WIRE_MAX_LABELS * 2 * ((int64_t)6 * WIRE_MAX_NAME + 4))

/*
 * In the order of the fleet protocol. Texts are valid UTF-8: the build id is in hex, and the labels
 * are a JSON object with sorted keys. `fields` has bit (tag - 1) for each MIB field that is
 * measured.
 */
#define SERIES_FIELDS(X)                                  \
	X(service, TEXT, STORED_MAX_NAME)                 \
	X(host, TEXT, STORED_MAX_NAME)                    \
	X(build_id, TEXT, (int64_t)2 * WIRE_MAX_BUILD_ID) \
	X(labels, TEXT, STORED_MAX_LABELS)                \
	X(uid, COUNT, UINT32_MAX)                         \
	X(sample_bytes, COUNT, INT64_MAX)                 \
	X(fields, COUNT, INT64_MAX)                       \
	X(histograms, FLAG, 1)                            \
	X(imported, FLAG, 1)

/* Bits of `fields`, beyond those of the MIB. */
#define SERIES_TRACKS_MAPPINGS ((int64_t)1 << 30)
#define SERIES_TRACKS_IDLE ((int64_t)1 << 29)

/*
 * What the dumps of another profiler are like. Stored in `fields`, from bit SERIES_DUMP_SHIFT on.
 */
enum dump_trait {
	DUMP_IS_DUMP = 1,
	DUMP_LACKS_ALLOCATED = 2,
	DUMP_LACKS_LIVE = 4,
	DUMP_LACKS_COUNTS = 8, /* the stored counts of blocks then repeat the bytes */
	DUMP_LACKS_ERRORS = 16,
	DUMP_ALL_TRAITS = 31,
};

#define SERIES_DUMP_SHIFT 40

/* Stored in the database. */
enum series_kind {
	SERIES_LOCAL,
	SERIES_FORWARDED, /* one host's, on a collector: it has processes, and rows by the hour */
	SERIES_SUMMED,	  /* of the forwarded ones that differ only in their host and labels */
};

struct series {
	int64_t row; /* once it has been read from a database */
	SERIES_FIELDS(FIELD_MEMBER)
	enum series_kind kind;
	char *texts; /* the block of fields_copy_texts, if this struct owns its texts */
};

extern const struct fields series_fields;

/* 0 unless its processes are known from their dumps. */
static inline unsigned series_dump_traits(const struct series *series)
{
	return (unsigned)(series->fields >> SERIES_DUMP_SHIFT) & DUMP_ALL_TRAITS;
}

static inline bool series_has_accesses(const struct series *series)
{
	return series->fields & mib_fields_known_by(MIB_ACCESSES);
}

/*
 * The series that sums a forwarded one with those of other hosts and labels. It borrows the texts.
 */
static inline struct series series_summed(struct series series)
{
	series.host = "";
	series.labels = "{}";
	series.kind = SERIES_SUMMED;
	return series;
}
