#include "daemon/store/write/pins.h"

#include <pthread.h>

#include "proto/base/hash.h"
#include "proto/base/table.h"
#include "proto/base/text.h"

struct pin {
	struct pin_key {
		int64_t uid;
		uint64_t hash; /* a collision only keeps a file of the same user for longer */
	} key;
	size_t count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table pins = {.key_size = sizeof(struct pin_key), .entry_size = sizeof(struct pin)};

static struct pin_key key_of_text(int64_t uid, const char *build_id)
{
	return (struct pin_key){uid, hash64(build_id, strlen(build_id), 0)};
}

static struct pin_key key_of(int64_t uid, const struct build_id *build_id)
{
	char text[BUILD_ID_TEXT_SIZE];

	text_hex(text, build_id->bytes, build_id->size);
	return key_of_text(uid, text);
}

bool pins_add(int64_t uid, const struct build_id *build_id)
{
	struct pin_key key = key_of(uid, build_id);
	struct pin *pin;

	pthread_mutex_lock(&lock);
	if ((pin = table_insert(&pins, &key, NULL)))
		pin->count++;
	pthread_mutex_unlock(&lock);
	return pin;
}

void pins_remove(int64_t uid, const struct build_id *build_id)
{
	struct pin_key key = key_of(uid, build_id);
	struct pin *pin;

	pthread_mutex_lock(&lock);
	if ((pin = table_find(&pins, &key)) && !--pin->count)
		table_remove(&pins, pin);
	pthread_mutex_unlock(&lock);
}

void pins_unless(int64_t uid, const char *build_id, void remove(const char *path), const char *path)
{
	struct pin_key key = key_of_text(uid, build_id);

	pthread_mutex_lock(&lock);
	if (!table_find(&pins, &key))
		remove(path);
	pthread_mutex_unlock(&lock);
}
