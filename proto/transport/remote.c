#include "proto/transport/remote.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

/* Linked in, its thirty libraries would slow every start, though one machine never needs them. */
#define LIBRARY "libcurl.so.4"
#define CONNECT_TIMEOUT_MS 10000L
#define MAX_HEAD_BYTES ((size_t)256 << 10)

#define FUNCTIONS(X)    \
	X(global_init)  \
	X(easy_init)    \
	X(easy_setopt)  \
	X(easy_perform) \
	X(easy_getinfo) \
	X(easy_reset) X(easy_cleanup) X(easy_strerror) X(slist_append) X(slist_free_all)

static struct {
#define X(name) __typeof__(curl_##name) *name;
	FUNCTIONS(X)
#undef X
	bool is_loaded;
} curl;

struct sink {
	struct buf *buf;
	size_t most;
};

static void load(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);

	curl.is_loaded = library;
#define X(name) curl.is_loaded = curl.is_loaded && (curl.name = dlsym(library, "curl_" #name));
	FUNCTIONS(X)
#undef X
	curl.is_loaded = curl.is_loaded && curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

static size_t keep(char *bytes, size_t size UNUSED, size_t count, void *argument)
{
	const struct sink *sink = argument;

	return count <= sink->most - sink->buf->size && buf_push(sink->buf, bytes, count) ? count
											  : 0;
}

static int is_cancelled(void *argument, curl_off_t a UNUSED, curl_off_t b UNUSED,
			curl_off_t c UNUSED, curl_off_t d UNUSED)
{
	const struct remote *remote = argument;

	return remote->cancelled && *remote->cancelled;
}

/* The certificate and the host's name are verified, as is libcurl's default. */
static bool set_connection(const struct remote *remote, char error[CURL_ERROR_SIZE])
{
	CURL *handle = remote->handle;
	bool failed = curl.easy_setopt(handle, CURLOPT_ERRORBUFFER, error) ||
		      curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L) ||
		      curl.easy_setopt(handle, CURLOPT_PROXY, "") ||
		      curl.easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
		      curl.easy_setopt(handle, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ||
		      curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS) ||
		      curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)remote->timeout_ms) ||
		      curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L) ||
		      curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_cancelled) ||
		      curl.easy_setopt(handle, CURLOPT_XFERINFODATA, remote);

	if (remote->ca_file)
		failed = failed || curl.easy_setopt(handle, CURLOPT_CAINFO, remote->ca_file) ||
			 curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
	if (remote->token)
		failed = failed || curl.easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) ||
			 curl.easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, remote->token);
	if (remote->login)
		failed = failed || curl.easy_setopt(handle, CURLOPT_USERPWD, remote->login);
	return !failed;
}

static bool set_request(CURL *handle, const char *url, const struct slice *body,
			struct curl_slist *headers)
{
	return !curl.easy_setopt(handle, CURLOPT_URL, url) &&
	       (!body ||
		(!curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers) &&
		 !curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size) &&
		 !curl.easy_setopt(handle, CURLOPT_POSTFIELDS,
				   body->size ? (const char *)body->data : "")));
}

static CURLcode perform(struct remote *remote, const char *url, const struct slice *body,
			struct remote_reply *reply, char error[CURL_ERROR_SIZE])
{
	struct curl_slist *headers =
		curl.slist_append(NULL, "Content-Type: application/octet-stream");
	struct sink head = {&reply->head, MAX_HEAD_BYTES},
		    rest = {&reply->body, remote->max_reply_bytes};
	CURLcode code = CURLE_OUT_OF_MEMORY;
	CURL *handle = remote->handle;
	long status = 0;

	if (headers && set_connection(remote, error) && set_request(handle, url, body, headers) &&
	    !curl.easy_setopt(handle, CURLOPT_HEADERFUNCTION, keep) &&
	    !curl.easy_setopt(handle, CURLOPT_HEADERDATA, &head) &&
	    !curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep) &&
	    !curl.easy_setopt(handle, CURLOPT_WRITEDATA, &rest))
		code = curl.easy_perform(handle);
	curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
	reply->status = (int)status;
	curl.easy_reset(handle);
	curl.slist_free_all(headers);
	return code;
}

static const char *hint_for(CURLcode code)
{
	switch (code) {
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		return "its certificate must name the URL's host, and be signed by one in the CA file";
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_GOT_NOTHING:
		return "check that the server is running, and that both sides agree on https or http";
	case CURLE_WRITE_ERROR:
		return "the answer is too large; narrow the filter";
	default:
		return "check the URL, and that the server is running";
	}
}

int remote_ask(struct remote *remote, const char *target, const struct slice *body,
	       struct remote_reply *reply, struct problem *problem)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t size = strlen(remote->url);
	char error[CURL_ERROR_SIZE] = "";
	CURLcode code = CURLE_OUT_OF_MEMORY;
	struct buf url = {0};

	*reply = (struct remote_reply){0};
	pthread_once(&once, load);
	if (!curl.is_loaded) {
		problem_describe(problem, "cannot load " LIBRARY);
		problem_hint(problem, "install the package libcurl4");
		return -ELIBACC;
	}
	buf_printf(&url, "%.*s%s", (int)size - (remote->url[size - 1] == '/'), remote->url, target);
	if (!url.failed && (remote->handle || (remote->handle = curl.easy_init())))
		code = perform(remote, buf_text(&url), body, reply, error);
	buf_free(&url);
	if (code == CURLE_OK)
		return 0;
	problem_describe(problem, "no answer from %.200s: %s", remote->url,
			 error[0] ? error : curl.easy_strerror(code));
	problem_hint(problem, "%s", hint_for(code));
	return -EIO;
}

void remote_reply_free(struct remote_reply *reply)
{
	buf_free(&reply->head);
	buf_free(&reply->body);
}

void remote_close(struct remote *remote)
{
	if (remote->handle)
		curl.easy_cleanup(remote->handle);
	remote->handle = NULL;
}
