#include "proto/transport/secret.h"

#include <errno.h>
#include <sha2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const char *secret_path(const char *setting, const char *name, char out[PATH_MAX])
{
	const char *directory = getenv("CREDENTIALS_DIRECTORY");

	if (setting)
		name = setting;
	if (directory && !strchr(name, '/') &&
	    snprintf(out, PATH_MAX, "%s/%s", directory, name) < PATH_MAX && access(out, F_OK) == 0)
		return out;
	return setting;
}

static bool is_printable(const char *line, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (line[i] < ' ' || line[i] > '~')
			return false;
	return true;
}

static const char *split(struct secrets *secrets, char *content)
{
	char *end = secrets->text, *line;

	if (strncmp(content, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		content += strlen(BYTE_ORDER_MARK);
	while ((line = strsep(&content, "\r\n"))) {
		size_t size = strlen(line += strspn(line, " \t"));

		while (size && (line[size - 1] == ' ' || line[size - 1] == '\t'))
			size--;
		if (!is_printable(line, size))
			return "it has characters other than printable ASCII";
		if (size) {
			end = (char *)mempcpy(end, line, size) + 1;
			secrets->count++;
		}
	}
	return secrets->count ? NULL : "it is empty";
}

int secrets_read(struct secrets *secrets, const char *path, struct problem *problem)
{
	char content[SECRET_MAX_FILE_BYTES + 2] = "";
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(content, 1, sizeof content - 1, file) : 0;
	const char *wrong = !file || ferror(file) ? strerror(errno) : NULL;

	*secrets = (struct secrets){0};
	if (file)
		fclose(file);
	if (!wrong && (size > SECRET_MAX_FILE_BYTES || strlen(content) != size))
		wrong = "it is not plain text of at most 4096 bytes";
	if (!wrong && !(wrong = split(secrets, content)))
		return 0;
	*secrets = (struct secrets){0};
	problem_describe(problem, "cannot use %.400s: %s", path, wrong);
	problem_hint(
		problem,
		"give a readable file with the secret on one line; 'openssl rand -hex 32' makes a token");
	return -EIO;
}

static void digest_of(const char *text, uint8_t digest[SHA256_DIGEST_LENGTH])
{
	SHA2_CTX state;

	SHA256Init(&state);
	SHA256Update(&state, (const uint8_t *)text, strlen(text));
	SHA256Final(digest, &state);
}

bool secrets_include(const struct secrets *secrets, const char *candidate)
{
	uint8_t given[SHA256_DIGEST_LENGTH], valid[SHA256_DIGEST_LENGTH];
	const char *secret = secrets->text;
	bool found = false;

	digest_of(candidate, given);
	for (size_t i = 0; i < secrets->count; i++, secret += strlen(secret) + 1) {
		digest_of(secret, valid);
		found |= memcmp(given, valid, sizeof valid) == 0;
	}
	return found;
}
