#include "proto/wire/wire_dump.h"

#include "proto/base/units.h"

static void code_names(struct coder *coder, struct wire_names *names)
{
	names->module = code_bits(coder, names->module);
	names->number = code_bits(coder, names->number);
	code_symbols(coder, &names->symbols);
}

static void code_dump(struct coder *coder, struct wire_dump *dump)
{
	dump->number = code_count(coder, dump->number);
	dump->time_ms = code_within(coder, dump->time_ms, 0, TIME_MAX_MS);
	dump->digest = code_bytes(coder, dump->digest, WIRE_DIGEST_SIZE);
	dump->layout = code_bits(coder, dump->layout);
	dump->pid = code_within(coder, dump->pid, UNKNOWN, INT32_MAX);
	dump->rank = code_count(coder, dump->rank);
	dump->program = code_text(coder, dump->program, WIRE_MAX_PATH);
}

void wire_put_names(struct buf *out, struct wire_names *names)
{
	size_t start = wire_begin(out, WIRE_NAMES);

	code_names(&(struct coder){.out = out}, names);
	wire_end(out, start);
}

void wire_put_dump(struct buf *out, struct wire_dump *dump)
{
	size_t start = wire_begin(out, WIRE_DUMP);

	code_dump(&(struct coder){.out = out}, dump);
	wire_end(out, start);
}

const char *wire_get_names(struct slice payload, struct wire_names *names)
{
	struct coder coder = {.in = cursor_over(payload)};

	*names = (struct wire_names){0};
	code_names(&coder, names);
	if (coder.in.failed || !names->symbols.count)
		return "a location's names are missing, cut short or not UTF-8";
	return location_is_named(names->number) ? NULL : "names are given for a real address";
}

const char *wire_get_dump(struct slice payload, struct wire_dump *dump)
{
	struct coder coder = {.in = cursor_over(payload)};

	*dump = (struct wire_dump){0};
	code_dump(&coder, dump);
	return coder.in.failed || dump->digest.size != WIRE_DIGEST_SIZE
		       ? "the end of a dump is cut short, or has a value out of range"
		       : NULL;
}
