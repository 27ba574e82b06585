/* The thread that reports, with access counts or --idle. Otherwise delivery.h serves. */
#pragma once

#include <sys/types.h>

#include "proto/wire/wire.h"

void reporter_init(void);

/*
 * Call these two only in a process that the runtime owns. Stopping returns whether it was running.
 */
void reporter_start(void);
bool reporter_stop(void);

/* 0 unless it has begun to run. */
pid_t reporter_thread_id(void);

/* There is a new module, whose file should be opened now. */
void reporter_note_module(unsigned number);

/* Waits briefly until the file of an unloaded module is open, since the program may delete it. */
void reporter_await_module(unsigned number);

/* The daemon may soon be out of reach, and with `hides_files` the modules' files too. */
void reporter_prepare(bool hides_files);
bool reporter_is_cut_off(void);

/* Reports now and waits, briefly, until that is sent. Safe in a signal handler and after vfork. */
void reporter_report(enum wire_ending ending, int64_t exit_status);
