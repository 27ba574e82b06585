/* The tokens that give access over TCP, and the server's TLS certificate. */
#pragma once

#include <openssl/ssl.h>

#include "daemon/core/config.h"
#include "proto/transport/secret.h"

enum right {
	RIGHT_NONE,
	RIGHT_READ,
	RIGHT_WRITE,
};

struct access {
	struct secrets read_tokens, write_tokens;
	SSL_CTX *tls; /* NULL on loopback without a certificate */
};

/* Reads the tokens and the certificate. On failure there is nothing to free. */
int access_read(struct access *access, const struct config *config, struct problem *problem);
void access_free(struct access *access);

/* The right that an Authorization header gives. Its value may be NULL. */
enum right access_right(const struct access *access, const char *authorization);
