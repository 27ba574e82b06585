#include "proto/transport/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/units.h"

#define MAX_HOST 255
#define MAX_URL 1024
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* Takes HOST, HOST:PORT or [HOST]:PORT apart. Without a port, *port is -1. */
static bool split(const char *text, size_t size, char host[MAX_HOST + 1], int64_t *port)
{
	char copy[MAX_HOST + 1], *rest = copy + (text[0] == '[');

	if (size > MAX_HOST)
		return false;
	snprintf(copy, sizeof copy, "%.*s", (int)size, text);
	snprintf(host, MAX_HOST + 1, "%s", strsep(&rest, text[0] == '[' ? "]" : ":"));
	*port = -1;
	if (text[0] == '[' && (!rest || (rest[0] && *rest++ != ':')))
		return false;
	if (!rest || (!rest[0] && text[size - 1] == ']'))
		return host[0];
	return host[0] && parse_count(rest, port) && *port <= UINT16_MAX;
}

static bool parse_host(const char *host, uint16_t port, struct address *address)
{
	*address = (struct address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)},
				    .size = sizeof address->v4};
	if (inet_pton(AF_INET, strcmp(host, "localhost") == 0 ? "127.0.0.1" : host,
		      &address->v4.sin_addr) == 1) {
		address->is_loopback = ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
		return true;
	}
	*address = (struct address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)},
				    .size = sizeof address->v6};
	if (inet_pton(AF_INET6, host, &address->v6.sin6_addr) != 1)
		return false;
	address->is_loopback =
		memcmp(&address->v6.sin6_addr, &in6addr_loopback, sizeof in6addr_loopback) == 0;
	return true;
}

bool address_parse(const char *text, struct address *address)
{
	char host[MAX_HOST + 1];
	int64_t port;

	return split(text, strlen(text), host, &port) && port >= 0 &&
	       parse_host(host, (uint16_t)port, address);
}

static bool read_url(const char *url, char host[MAX_HOST + 1], bool *is_secure)
{
	int64_t port;

	*is_secure = strncmp(url, "https://", strlen("https://")) == 0;
	if (!*is_secure && strncmp(url, "http://", strlen("http://")) != 0)
		return false;
	url = strchr(url, '/') + 2;
	return strlen(url) <= MAX_URL && !url[strspn(url, LETTERS_AND_DIGITS "-._~:[]/")] &&
	       split(url, strcspn(url, "/"), host, &port) && port;
}

bool url_is_well_formed(const char *url)
{
	char host[MAX_HOST + 1];

	return read_url(url, host, &(bool){false});
}

bool url_is_valid(const char *url)
{
	char host[MAX_HOST + 1];
	struct address address;
	bool is_secure;

	if (!read_url(url, host, &is_secure))
		return false;
	return is_secure || (parse_host(host, 0, &address) && address.is_loopback);
}
