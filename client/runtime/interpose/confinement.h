/* The calls by which a program gives up privileges, or cuts itself off from the daemon. */
#pragma once

#include <stdbool.h>

/* Set for a program that inherits a filter which would kill the runtime. The runtime stays idle. */
#define CONFINED_VARIABLE "MEMPROFD_CONFINED"
#define CONFINED_SETTING CONFINED_VARIABLE "=1"

void confinement_resolve(void);

/* Whether a child of this process would be unable to report. */
bool confinement_cuts_off_children(void);
void confinement_set_cut_off(bool is_out_of_reach);
