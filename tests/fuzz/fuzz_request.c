/* A query string, decoded and parsed as every report's is. */
#include <stdlib.h>

#include "daemon/http/exchange.h"

#define NOW_MS ((int64_t)1767225600000)
#define TAKES_ALL (~0U)

static int set_parameter(void *request, const char *name, const char *value,
			 struct problem *problem)
{
	return request_set(request, TAKES_ALL, name, value, problem);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct exchange exchange = {.query = strndup((const char *)data, size)};
	struct problem problem = {0};
	struct request request;
	int rc;

	request_init(&request, NOW_MS);
	if ((rc = exchange_parameters(&exchange, set_parameter, &request, &problem)) == 0)
		rc = request_check(&request, TAKES_ALL, &problem);
	if (rc < 0 && !problem.cause[0])
		abort();
	filter_matches(request.filter.service, "api-1");
	for (size_t i = 0; i < request.filter.label_count; i++)
		filter_matches(filter_label(request.filter.labels[i]).value, "eu-west");
	request_free(&request);
	free(exchange.query);
	return 0;
}
