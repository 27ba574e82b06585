/* From a host's request to a parcel, and from its outcome to the reply. */
#pragma once

#include "daemon/collect/intake.h"
#include "daemon/http/exchange.h"

/* NULL if the request is wrong; its reply then says how. */
struct parcel *parcel_open(struct exchange *exchange);

/* Roughly, the memory that it holds. */
size_t parcel_bytes(const struct parcel *parcel);

/* Frees the parcel, and returns its exchange with the reply made. */
struct exchange *parcel_close(struct parcel *parcel, bool committed);
