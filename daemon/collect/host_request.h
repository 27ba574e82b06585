/* Decodes what a host has posted, and makes the reply once it is stored. */
#pragma once

#include "daemon/http/exchange.h"
#include "daemon/store/write/forwarded.h"

/* NULL if the request is invalid. The exchange then has the error reply. */
struct host_request *host_request_open(struct exchange *exchange);

/* Roughly, the memory that it holds. */
size_t host_request_bytes(const struct host_request *request);

/* Frees the request, and returns its exchange with the reply made. */
struct exchange *host_request_close(struct host_request *request, bool committed);
