#include "proto/model/fields.h"

#include <stdlib.h>

#include "proto/model/frame.h"
#include "proto/model/process.h"

#define DESCRIBE(name, type, most) {#name, FIELD_##type, offsetof(DESCRIBED, name), most},

#define DESCRIBED struct series
static const struct field of_series[] = {SERIES_FIELDS(DESCRIBE)};
#undef DESCRIBED
#define DESCRIBED struct process
static const struct field of_process[] = {PROCESS_FIELDS(DESCRIBE)};
#undef DESCRIBED
#define DESCRIBED struct frame
static const struct field of_frame[] = {FRAME_FIELDS(DESCRIBE)};

const struct fields series_fields = {of_series, COUNT_OF(of_series)};
const struct fields process_fields = {of_process, COUNT_OF(of_process)};
const struct fields frame_fields = {of_frame, COUNT_OF(of_frame)};

void fields_code(struct coder *coder, struct fields fields, void *object)
{
	for (const struct field *field = fields.all; field < fields.all + fields.count; field++) {
		const char **text = field_text(field, object);
		int64_t *number = field_number(field, object);

		if (!field_is_text(field)) {
			*number = code_within(coder, *number,
					      field->type == FIELD_OPTIONAL ? UNKNOWN : 0,
					      field->most);
			continue;
		}
		*text = code_text(coder, *text, (size_t)field->most);
		if (field->type == FIELD_OPTIONAL_TEXT && *text && !**text)
			*text = NULL;
	}
}

size_t fields_text_bytes(struct fields fields, const void *object)
{
	size_t size = 1;

	for (const struct field *field = fields.all; field < fields.all + fields.count; field++)
		if (field_is_text(field) && *field_text(field, object))
			size += strlen(*field_text(field, object)) + 1;
	return size;
}

char *fields_copy_texts(struct fields fields, void *object)
{
	char *block = malloc(fields_text_bytes(fields, object)), *next = block;

	for (const struct field *field = fields.all; next && field < fields.all + fields.count;
	     field++) {
		const char **text = field_text(field, object), *original;

		if (!field_is_text(field) || !(original = *text))
			continue;
		*text = next;
		next = stpcpy(next, original) + 1;
	}
	return block;
}

bool fields_equal(struct fields fields, const void *a, const void *b)
{
	for (const struct field *field = fields.all; field < fields.all + fields.count; field++)
		if (field_is_text(field) ? strcmp(*field_text(field, a), *field_text(field, b)) != 0
					 : *field_number(field, a) != *field_number(field, b))
			return false;
	return true;
}

struct hash128 fields_hash(struct fields fields, const void *object)
{
	struct hash128 chain[2] = {0};

	for (const struct field *field = fields.all; field < fields.all + fields.count; field++) {
		const char *text = field_is_text(field) ? *field_text(field, object) : NULL;

		chain[1] = text ? hash128(text, strlen(text))
				: (struct hash128){(uint64_t)*field_number(field, object), 0};
		chain[0] = hash128(chain, sizeof chain);
	}
	return chain[0];
}
