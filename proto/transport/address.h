/* Network addresses as people write them. Nothing here resolves a name. */
#pragma once

#include <netinet/in.h>

#include "proto/base/base.h"

#define URL_FORMS \
	"https://HOST[:PORT], or http:// for a loopback address, without a password or a query"
#define LISTEN_FORMS "an IP address and a port, such as 0.0.0.0:7741, [::]:7741 or localhost:7741"

struct address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	socklen_t size;
	bool is_loopback;
};

bool address_parse(const char *text, struct address *address);
bool url_is_valid(const char *url);

/* Also takes http:// for any host, which will do where no secret is sent. */
bool url_is_well_formed(const char *url);
