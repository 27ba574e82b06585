/* A flame graph in one file. It has no script, so it can be shown wherever a picture can. */
#include <math.h>
#include <stdlib.h>

#include "daemon/query/engine/flame_tree.h"
#include "daemon/query/export/export.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define WIDTH 1200
#define MARGIN 12
#define TOP 62
#define ROW_HEIGHT 18
#define CHARACTER_WIDTH 6.7
#define FINENESS (2 * WIDTH)

static const char *const class_colors[] = {"#d5d9df", "#f2cf7e", "#8ec1ee", "#f08c78"};

struct drawing {
	struct report *report;
	struct buf *out;
	const struct metric *metric;
	double whole;
	bool has_classes;
};

/* At most `most` characters. */
static void put_xml(struct buf *out, const char *text, size_t most)
{
	struct buf printable = {0};
	struct slice left;
	size_t size;

	text_put_printable(&printable, text);
	out->failed |= printable.failed;
	for (left = (struct slice){printable.data, printable.size}; left.size;
	     left.data += size, left.size -= size) {
		uint32_t character = '?';

		size = MAX(text_decode(left, &character), 1);
		if (!--most && left.size > size) {
			buf_put_text(out, "…");
			break;
		}
		if (character == '<' || character == '>' || character == '&')
			buf_printf(out, "&#%u;", character);
		else if (character == 0xfffe ||
			 character == 0xffff) /* XML has no way to write them */
			buf_printf(out, "\\u%04x", character);
		else
			buf_put(out, left.data, size);
	}
	buf_free(&printable);
}

static void put_amount(const struct drawing *drawing, double amount)
{
	static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
	const struct metric *metric = drawing->metric;
	size_t size = 0;

	if (metric->unit != UNIT_BYTES) {
		buf_printf(drawing->out, "%.0f %s%s", amount,
			   metric->kind == METRIC_MEAN ? "block-" : "",
			   metric_unit_name(metric->unit));
		return;
	}
	for (; amount >= 999.5 && size + 1 < COUNT_OF(sizes); size++)
		amount /= 1024;
	buf_printf(drawing->out, "%.3g %s", amount, sizes[size]);
}

static void put_color(const struct drawing *drawing, const struct flame_node *node)
{
	uint64_t hash = stacks_name(&drawing->report->stacks, node->name)->key.low;
	size_t most = CLASS_UNKNOWN;

	for (size_t i = 0; i < COUNT_OF(class_colors); i++)
		if (node->amounts.by_class[i] > node->amounts.by_class[most])
			most = i;
	if (drawing->has_classes)
		buf_put_text(drawing->out, class_colors[most]);
	else
		buf_printf(drawing->out, "#%02x%02x%02x", 240 + (unsigned)(hash % 12),
			   165 + (unsigned)(hash / 12 % 56), 105 + (unsigned)(hash / 1000 % 36));
}

static void put_node(const struct drawing *drawing, const struct flame_node *node, double offset)
{
	const char *name = stacks_name(&drawing->report->stacks, node->name)->text;
	double scale = (WIDTH - 2 * MARGIN) / drawing->whole, value = node->amounts.value;
	double x = MARGIN + offset * scale, characters = (value * scale - 6) / CHARACTER_WIDTH;
	unsigned y = TOP + node->depth * ROW_HEIGHT;
	struct buf *out = drawing->out;

	buf_put_text(out, "<g><title>");
	put_xml(out, name, SIZE_MAX);
	buf_put_text(out, ": ");
	put_amount(drawing, value);
	if (node->amounts.variance > 0)
		buf_printf(out, " ±%.2g%%", fmin(100 * sqrt(node->amounts.variance) / value, 99));
	buf_printf(
		out,
		" (%.1f%%)</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\" fill=\"",
		100 * value / drawing->whole, x, y, value * scale, ROW_HEIGHT);
	put_color(drawing, node);
	buf_put_text(out, "\"/>");
	if (characters >= 3) {
		buf_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + 13);
		put_xml(out, stacks_label(&drawing->report->stacks, node->name),
			(size_t)characters);
		buf_put_text(out, "</text>");
	}
	buf_put_text(out, "</g>\n");
}

static void put_head(const struct drawing *drawing, const struct scope *scope, uint32_t depth)
{
	const char *service = scope->filter.service;
	unsigned height = TOP + (depth + 1) * ROW_HEIGHT + MARGIN;
	char since[TIME_TEXT_SIZE], until[TIME_TEXT_SIZE];
	struct buf *out = drawing->out;

	format_time(since, MAX(scope->range.from_ms, scope_first_ms(scope)));
	format_time(until, window_start(MIN(scope->range.to_ms, drawing->report->request->now_ms),
					SECOND_MS));
	buf_printf(
		out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\""
		" font-family=\"monospace\" font-size=\"11\" fill=\"#1c2330\">\n"
		"<style>g rect{stroke:#fff;stroke-width:.6} g:hover rect{stroke:#1c2330}</style>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text x=\"%d\" y=\"28\" font-family=\"sans-serif\" font-size=\"17\">",
		WIDTH, height, WIDTH, height, MARGIN);
	put_xml(out, service ? service : "All services", 60);
	buf_printf(out, ": %s, ", drawing->metric->name);
	put_amount(drawing, drawing->whole);
	buf_printf(out, "</text>\n<text x=\"%d\" y=\"48\" fill=\"#5b6575\">%s to %s</text>\n",
		   MARGIN, since, until);
	for (int each = CLASS_NOTCOLD; drawing->has_classes && each <= CLASS_HOT; each++)
		buf_printf(
			out,
			"<rect x=\"%d\" y=\"39\" width=\"10\" height=\"10\" fill=\"%s\"/><text x=\"%d\" y=\"48\">%s</text>\n",
			WIDTH - 310 + 80 * each, class_colors[each], WIDTH - 295 + 80 * each,
			mib_class_name((enum mib_class)each));
}

static void draw(struct report *report, const struct scope *scope, const struct metric *metric,
		 const struct flame_node *nodes, size_t count)
{
	const struct flame_amounts *all = &nodes[0].amounts;
	struct drawing drawing = {report, &report->body, metric, all->value,
				  all->by_class[CLASS_UNKNOWN] < all->value};
	uint32_t depth = 0;
	double *offsets; /* where the next node of each depth starts */

	for (size_t i = 0; i < count; i++)
		depth = MAX(depth, nodes[i].depth);
	if (!(offsets = reader_allocated(report->reader, calloc(depth + 2, sizeof *offsets))))
		return;
	put_head(&drawing, scope, depth);
	for (const struct flame_node *node = nodes; node < nodes + count; node++) {
		put_node(&drawing, node, offsets[node->depth]);
		offsets[node->depth + 1] = offsets[node->depth];
		offsets[node->depth] += node->amounts.value;
	}
	buf_put_text(&report->body, "</svg>\n");
	free(offsets);
}

static void write_graph(struct report *report, const struct sums *sums, const struct metric *metric)
{
	struct flame_tree tree = {report, .reading = stacks_exported(&report->stacks)};

	flame_tree_add(&tree, sums, metric, 1, false);
	flame_tree_grow(&tree, FINENESS, NULL);
	if (tree.nodes.size && !reader_failed(report->reader))
		draw(report, sums->scope, metric, BUF_ITEMS(&tree.nodes, struct flame_node),
		     BUF_COUNT(&tree.nodes, struct flame_node));
	flame_tree_free(&tree);
}

EXPORT_FORMAT(svg) = {"svg", "image/svg+xml", .write_sums = write_graph};
