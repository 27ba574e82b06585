/* Messages, and the printing of text that came from elsewhere. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "proto/base/exit_status.h"
#include "proto/base/problem.h"

/* These print to standard error, and return an exit status. */
int fail(const char *format, ...) PRINTF_LIKE(1, 2);
int fail_with(int status, const struct problem *problem);
void warn(const char *format, ...) PRINTF_LIKE(1, 2);

/* One line to standard output, with control characters spelt out. */
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);

void print_json(json_t *value);

/* An answer's "empty": why nothing matched, and what to try. */
void print_empty(FILE *out, json_t *empty);

/* Members of an answer: UNKNOWN, NULL or NAN if null or absent. */
int64_t number_at(json_t *object, const char *key);
const char *text_at(json_t *object, const char *key);
double real_at(json_t *object, const char *key);
