#include "daemon/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

/* libiberty refuses names over 1,024 bytes unless we vouch for the stack, which they fill. */
#define OPTIONS (DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)
#define FITS_ANY_STACK_BYTES 4096
#define STACK_BYTES_FOR_EACH_BYTE 512

struct demangling {
	const char *name;
	struct buf *out;
	size_t start, limit;
	jmp_buf too_long;
	bool is_done;
};

/* A short name can stand for terabytes of text, so the printer must be left, not just ignored. */
static void take_piece(const char *piece, size_t size, void *argument)
{
	struct demangling *job = argument;

	if (job->out->size - job->start + size > job->limit)
		longjmp(job->too_long, 1);
	buf_put(job->out, piece, size);
}

static bool print_cxx(struct demangling *job, struct demangle_component *tree)
{
	job->out->size = job->start;
	if (setjmp(job->too_long))
		return false;
	return tree ? cplus_demangle_print_callback(OPTIONS, tree, take_piece, job)
		    : cplus_demangle_v3_callback(job->name, OPTIONS, take_piece, job);
}

/* Replaces the template arguments of each part of a qualified name, and drops its parameters. */
static struct demangle_component *shorten(struct demangle_component *part,
					  struct demangle_component *dots)
{
	struct demangle_component **left = &part->u.s_binary.left,
				  **right = &part->u.s_binary.right;

	switch (part->type) {
	case DEMANGLE_COMPONENT_CLONE:
	case DEMANGLE_COMPONENT_TYPED_NAME:
	case DEMANGLE_COMPONENT_CONST_THIS:
	case DEMANGLE_COMPONENT_REFERENCE_THIS:
	case DEMANGLE_COMPONENT_RVALUE_REFERENCE_THIS:
		return shorten(*left, dots);
	case DEMANGLE_COMPONENT_TEMPLATE:
		*left = shorten(*left, dots);
		*right = dots;
		return part;
	case DEMANGLE_COMPONENT_QUAL_NAME:
	case DEMANGLE_COMPONENT_LOCAL_NAME:
		*left = shorten(*left, dots);
		*right = shorten(*right, dots);
		return part;
	case DEMANGLE_COMPONENT_LAMBDA:
		part->u.s_unary_num.sub = dots;
		return part;
	default:
		return part;
	}
}

static bool print_shortened(struct demangling *job)
{
	struct demangle_component dots = {0}, *tree;
	void *memory = NULL;
	bool is_done;

	tree = cplus_demangle_v3_components(job->name, OPTIONS, &memory);
	is_done = tree && cplus_demangle_fill_name(&dots, "...", 3) &&
		  print_cxx(job, shorten(tree, &dots));
	if (tree)
		free(memory);
	return is_done;
}

static bool print_rust(struct demangling *job)
{
	/* What fits is the start of its path. */
	if (setjmp(job->too_long))
		return true;
	return rust_demangle_callback(job->name, OPTIONS, take_piece, job);
}

/* Rust's older names are valid C++ names too, so Rust comes first. */
static void *run(void *argument)
{
	struct demangling *job = argument;

	job->is_done = print_rust(job) || print_cxx(job, NULL) || print_shortened(job);
	return NULL;
}

static void run_on_large_stack(struct demangling *job, size_t stack_bytes)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (pthread_attr_setstacksize(&attributes, stack_bytes) == 0 &&
	    pthread_create(&thread, &attributes, run, job) == 0)
		pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
}

bool demangle(struct buf *out, const char *name, size_t limit)
{
	struct demangling job = {name, out, out->size, .limit = limit};
	size_t size = strlen(name);

	if (name[0] != '_')
		return false;
	if (size <= FITS_ANY_STACK_BYTES)
		run(&job);
	else
		run_on_large_stack(&job, size * STACK_BYTES_FOR_EACH_BYTE);
	if (!job.is_done)
		out->size = job.start;
	return job.is_done;
}
