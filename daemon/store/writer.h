/* The one thread that writes to the database. Each job is one transaction. */
#pragma once

#include "daemon/core/config.h"
#include "daemon/core/worker.h"
#include "daemon/store/db/db.h"

struct writer;

/* It may be called again for the same job, after a rollback. */
typedef void writer_function(struct db *db, void *argument);

enum writer_job_kind {
	JOB_PLAIN,
	JOB_ADDS_DATA, /* fails at max-disk; `status` shows its failure until such a job succeeds */
	JOB_REMOVES_ORPHANS, /* the writer removes what the job leaves unused, files too */
};

struct writer_job {
	struct work work;
	writer_function *write;
	void (*done)(struct writer_job *job); /* on the writer's thread; may be NULL */
	void *argument;
	enum writer_job_kind kind;
	bool finished, committed;
};

/* Called on the writer's thread after unused modules may have been removed. */
typedef void orphans_listener(const struct config *config, struct db *db);

/* A database that can be read but not written, as on a full disk, does not stop the start. */
int writer_start(const struct config *config, const char *path, orphans_listener *after_orphans,
		 struct writer **writer, struct problem *problem);

/* Finishes the jobs that are waiting first. */
void writer_stop(struct writer *writer);

void writer_submit(struct writer *writer, struct writer_job *job);

/* Both block, and return whether the job was committed. */
bool writer_wait(struct writer *writer, struct writer_job *job);
bool writer_call(struct writer *writer, writer_function *write, void *argument);

/* NULL unless the daemon forwards. */
struct outbox *writer_outbox(const struct writer *writer);

/* Why writing fails at present; "" if it does not. */
void writer_last_error(struct writer *writer, char *out, size_t size);
