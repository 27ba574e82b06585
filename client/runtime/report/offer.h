/* What the runtime says on a link: its greeting, the files of its modules, and its table. */
#pragma once

#include "client/runtime/report/link.h"
#include "proto/wire/wire.h"

/* The caller makes sure that only one thread at a time is in these functions. */
void offer_init(void);

/* Connects and greets. */
bool offer_open(struct link *link, bool patient);

/* Whether the table has gone to a daemon, and whether it must go to one again. */
bool offer_was_made(void);
bool offer_is_due(void);

/* Whether a daemon has confirmed that it reads the table; and that systemd keeps it too. */
bool offer_is_held(void);
bool offer_is_kept(void);

/* Whether the daemon has had time enough to confirm that, if it ever will. */
bool offer_is_overdue(void);

/* Whether the daemon at the other end is the one that has, or was sent, the table. */
bool offer_stands(const struct link *link);

/* Whether the socket that got the table can still be seen, as it cannot from a chroot. */
bool offer_is_within_reach(void);

/* Moves the table to a new memfd and sends that, with the files of all modules. */
void offer_table(struct link *link);

/* Those not sent yet. Without `all`, only of modules in a stack, or that are quick to identify. */
bool offer_has_new_files(void);
void offer_files(struct link *link, bool all);

/* Sends the table's content as batches, unless a daemon takes the table. True if all went out. */
bool offer_content(struct link *link, enum wire_ending ending);

/* Writes the same batches to the spool directory. */
void offer_to_spool(enum wire_ending ending);

/* The exec has failed. */
void offer_resume(void);
