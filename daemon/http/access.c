#include "daemon/http/access.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>

#include "proto/transport/address.h"

#define BEARER "Bearer "

static int read_tokens(struct secrets *tokens, const char *setting, const char *credential,
		       struct problem *problem)
{
	char found[PATH_MAX];
	const char *path = secret_path(setting, credential, found);

	return path ? secrets_read(tokens, path, problem) : 0;
}

static int check_tokens(const struct access *access, const struct config *config,
			struct problem *problem)
{
	const char *token = access->read_tokens.text;

	for (size_t i = 0; i < access->read_tokens.count; i++, token += strlen(token) + 1) {
		if (secrets_include(&access->write_tokens, token)) {
			problem_describe(problem,
					 "the read token and the write token are the same");
			problem_hint(problem, "make one for each, with 'openssl rand -hex 32'");
			return -EINVAL;
		}
	}
	if (access->write_tokens.count && config->upstream) {
		problem_describe(problem, "a collector cannot forward to another");
		problem_hint(
			problem,
			"leave out upstream or write-token-file; collectors share a ClickHouse cluster");
		return -EINVAL;
	}
	return 0;
}

static int no_password(char *out UNUSED, int size UNUSED, int writes UNUSED, void *argument UNUSED)
{
	return 0;
}

static int load_certificate(struct access *access, const char *certificate, const char *key,
			    struct problem *problem)
{
	const char *path = certificate, *reason;
	unsigned long error;

	ERR_clear_error();
	if ((access->tls = SSL_CTX_new(TLS_server_method())) &&
	    SSL_CTX_set_min_proto_version(access->tls, TLS1_2_VERSION) &&
	    SSL_CTX_use_certificate_chain_file(access->tls, certificate) == 1) {
		path = key;
		SSL_CTX_set_default_passwd_cb(access->tls, no_password);
		SSL_CTX_set_mode(access->tls, SSL_MODE_RELEASE_BUFFERS);
		SSL_CTX_set_session_cache_mode(access->tls, SSL_SESS_CACHE_OFF);
		SSL_CTX_set_num_tickets(access->tls, 0);
		if (SSL_CTX_use_PrivateKey_file(access->tls, key, SSL_FILETYPE_PEM) == 1 &&
		    SSL_CTX_check_private_key(access->tls) == 1)
			return 0;
	}
	error = ERR_peek_error();
	reason = ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error))
					 : ERR_reason_error_string(error);
	problem_describe(problem, "cannot use %.300s: %s", path,
			 reason ? reason : "it is not valid");
	problem_hint(problem, "give a certificate and its key in PEM form, without a password");
	access_free(access);
	return -EIO;
}

int access_read(struct access *access, const struct config *config, struct problem *problem)
{
	char certificate_path[PATH_MAX], key_path[PATH_MAX];
	const char *certificate = secret_path(config->tls_cert_file, "tls-cert", certificate_path);
	const char *key = secret_path(config->tls_key_file, "tls-key", key_path);
	struct address address;
	int rc;

	*access = (struct access){0};
	if ((rc = read_tokens(&access->read_tokens, config->read_token_file, "read-token",
			      problem)) < 0 ||
	    (rc = read_tokens(&access->write_tokens, config->write_token_file, "write-token",
			      problem)) < 0 ||
	    (rc = check_tokens(access, config, problem)) < 0)
		return rc;
	if (certificate)
		return load_certificate(access, certificate, key ? key : certificate, problem);
	if (!key && address_parse(config->listen, &address) && address.is_loopback)
		return 0;
	problem_describe(problem,
			 key ? "there is a TLS key, but no certificate"
			     : "listening on %.100s needs TLS",
			 config->listen);
	problem_hint(problem,
		     "set tls-cert-file and tls-key-file; only on loopback may both be left out");
	return -EINVAL;
}

void access_free(struct access *access)
{
	SSL_CTX_free(access->tls);
	access->tls = NULL;
}

enum right access_right(const struct access *access, const char *authorization)
{
	if (!authorization || strncasecmp(authorization, BEARER, strlen(BEARER)) != 0)
		return RIGHT_NONE;
	authorization += strlen(BEARER);
	if (secrets_include(&access->write_tokens, authorization))
		return RIGHT_WRITE;
	return secrets_include(&access->read_tokens, authorization) ? RIGHT_READ : RIGHT_NONE;
}
