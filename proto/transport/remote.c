#include "proto/transport/remote.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* Loaded on demand: linking it and its thirty dependencies would slow every start. */
#define LIBRARY "libcurl.so.4"
#define CONNECT_TIMEOUT_MS 10000L
#define MAX_HEAD_BYTES ((size_t)256 << 10)
#define READ_BYTES ((size_t)256 << 10)
/* A body up to this size is downloaded whole first, so a slow sink cannot make it time out. */
#define SINK_AFTER_BYTES ((size_t)8 << 20)
#define HEAD_END "\r\n\r\n"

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

struct download {
	const struct remote *remote;
	struct remote_reply *reply;
	struct problem *problem;
	uint64_t size;	 /* of the body so far */
	bool is_stopped; /* by the sink, which has set the problem */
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

static bool add_to_body(struct download *download, const void *bytes, size_t size)
{
	const struct remote_sink *sink = download->remote->sink;
	struct buf *body = &download->reply->body;

	if (size > download->remote->max_reply_bytes - body->size || !buf_push(body, bytes, size))
		return false;
	download->size += size;
	if (sink && download->reply->status == 200 && download->size > SINK_AFTER_BYTES) {
		download->is_stopped = !sink->take(
			sink->argument, (struct slice){body->data, body->size}, download->problem);
		buf_truncate(body, 0);
	}
	return !download->is_stopped;
}

static size_t on_head(char *bytes, size_t size UNUSED, size_t count, void *argument)
{
	struct download *download = argument;
	struct buf *head = &download->reply->head;
	long status = 0;

	curl.easy_getinfo(download->remote->handle, CURLINFO_RESPONSE_CODE, &status);
	download->reply->status = (int)status;
	return head->size + count <= MAX_HEAD_BYTES && buf_push(head, bytes, count) ? count : 0;
}

static size_t on_body(char *bytes, size_t size UNUSED, size_t count, void *download)
{
	return add_to_body(download, bytes, count) ? count : 0;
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
		      curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L) ||
		      curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, is_cancelled) ||
		      curl.easy_setopt(handle, CURLOPT_XFERINFODATA, remote);

	/* A download may take any time, as long as it keeps moving. */
	if (remote->sink)
		failed = failed || curl.easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L) ||
			 curl.easy_setopt(handle, CURLOPT_LOW_SPEED_TIME,
					  (long)(remote->timeout_ms / SECOND_MS));
	else
		failed = failed ||
			 curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)remote->timeout_ms);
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

static CURLcode perform(struct download *download, const char *url, const struct slice *body,
			char error[CURL_ERROR_SIZE])
{
	struct curl_slist *headers =
		curl.slist_append(NULL, "Content-Type: application/octet-stream");
	CURL *handle = download->remote->handle;
	CURLcode code = CURLE_OUT_OF_MEMORY;

	if (headers && set_connection(download->remote, error) &&
	    set_request(handle, url, body, headers) &&
	    !curl.easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_head) &&
	    !curl.easy_setopt(handle, CURLOPT_HEADERDATA, download) &&
	    !curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body) &&
	    !curl.easy_setopt(handle, CURLOPT_WRITEDATA, download))
		code = curl.easy_perform(handle);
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

static int ask_url(struct remote *remote, const char *target, const struct slice *body,
		   struct download *download)
{
	struct problem *problem = download->problem;
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	size_t size = strlen(remote->url);
	char error[CURL_ERROR_SIZE] = "";
	CURLcode code = CURLE_OUT_OF_MEMORY;
	struct buf url = {0};

	pthread_once(&once, load);
	if (!curl.is_loaded) {
		problem_describe(problem, "cannot load " LIBRARY);
		problem_hint(problem, "install the package libcurl4");
		return -ELIBACC;
	}
	buf_printf(&url, "%.*s%s", (int)size - (remote->url[size - 1] == '/'), remote->url, target);
	if (!url.failed && (remote->handle || (remote->handle = curl.easy_init())))
		code = perform(download, buf_text(&url), body, error);
	buf_free(&url);
	if (code == CURLE_OK || download->is_stopped)
		return code == CURLE_OK ? 0 : -EIO;
	problem_describe(problem, "no answer from %.200s: %s", remote->url,
			 error[0] ? error : curl.easy_strerror(code));
	problem_hint(problem, "%s", hint_for(code));
	return -EIO;
}

static bool send_all(int fd, const uint8_t *bytes, size_t size)
{
	for (ssize_t sent = 0; size; bytes += sent, size -= (size_t)sent) {
		if ((sent = send(fd, bytes, size, MSG_NOSIGNAL)) < 0 && errno != EINTR)
			return false;
		sent = MAX(sent, 0);
	}
	return true;
}

static bool send_request(int fd, const char *target, const struct slice *body)
{
	struct buf head = {0};
	bool is_sent;

	buf_printf(&head, "%s %s HTTP/1.1\r\nHost: memprofd\r\nConnection: close\r\n",
		   body ? "POST" : "GET", target);
	if (body)
		buf_printf(&head, "Content-Length: %zu\r\n", body->size);
	buf_put_text(&head, "\r\n");
	is_sent = !head.failed && send_all(fd, head.data, head.size) &&
		  (!body || send_all(fd, body->data, body->size));
	buf_free(&head);
	return is_sent;
}

/* Appends what has arrived. False at the end, or after an error. */
static bool receive(int fd, struct buf *in)
{
	ssize_t size = buf_reserve(in, READ_BYTES)
			       ? TEMP_FAILURE_RETRY(read(fd, in->data + in->size, READ_BYTES))
			       : 0;

	in->size += (size_t)MAX(size, 0);
	return size > 0;
}

/* The daemon always states the length, and then closes. False if the reply is not whole. */
static bool receive_reply(int fd, struct download *download)
{
	struct remote_reply *reply = download->reply;
	const char *end, *code = NULL;
	struct slice length;
	struct buf in = {0};
	bool goes_on;

	while (!(end = strstr(buf_text(&in), HEAD_END)) && in.size < MAX_HEAD_BYTES &&
	       receive(fd, &in))
		;
	if ((goes_on = end && (code = strchr(buf_text(&in), ' ')))) {
		reply->status = (int)strtol(code, NULL, 10);
		buf_put(&reply->head, in.data, (size_t)(end - buf_text(&in)) + strlen(HEAD_END));
		buf_drop_front(&in, reply->head.size);
	}
	while (goes_on && add_to_body(download, in.data, in.size)) {
		buf_truncate(&in, 0);
		goes_on = receive(fd, &in);
	}
	buf_free(&in);
	length = remote_header(reply, "Content-Length");
	return !goes_on && length.size &&
	       strtoull((const char *)length.data, NULL, 10) == download->size;
}

static int ask_socket(const char *target, const struct slice *body, struct download *download)
{
	int fd = download->remote->connect(download->remote->timeout_ms, download->problem);
	bool is_whole;

	if (fd < 0)
		return fd;
	is_whole = send_request(fd, target, body) && receive_reply(fd, download);
	close(fd);
	if (is_whole || download->is_stopped)
		return is_whole ? 0 : -EIO;
	problem_describe(download->problem,
			 download->size ? "the daemon stopped in the middle of its answer"
					: "the daemon did not answer");
	problem_hint(download->problem, "check that memprofd is still running, and see its log");
	return -EIO;
}

int remote_ask(struct remote *remote, const char *target, const struct slice *body,
	       struct remote_reply *reply, struct problem *problem)
{
	struct download download = {remote, reply, .problem = problem};

	*reply = (struct remote_reply){0};
	return remote->url ? ask_url(remote, target, body, &download)
			   : ask_socket(target, body, &download);
}

struct slice remote_header(struct remote_reply *reply, const char *name)
{
	size_t size = strlen(name);

	for (const char *line = buf_text(&reply->head); (line = strchr(line, '\n'));) {
		if (strncasecmp(++line, name, size) != 0 || line[size] != ':')
			continue;
		line += size + 1 + strspn(line + size + 1, " ");
		return (struct slice){(const uint8_t *)line, strcspn(line, "\r\n")};
	}
	return (struct slice){0};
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
