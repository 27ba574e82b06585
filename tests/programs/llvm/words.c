/* Counts numbers' spellings with the project's own containers, which are compiled along. */
#include <stdlib.h>

#include "proto/base/hash.h"
#include "proto/base/table.h"
#include "proto/base/text.h"

struct word {
	struct hash128 key;
	char *text;
};

int main(void)
{
	struct table words = TABLE_OF(struct word);

	for (int i = 0; i < 500; i++) {
		struct buf spelling = {0};
		struct hash128 key;
		struct word *word;

		buf_printf(&spelling, "%*x\xff", i % 200, i);
		key = hash128(spelling.data, spelling.size);
		if ((word = table_insert(&words, &key, NULL)))
			word->text = text_valid((struct slice){spelling.data, spelling.size});
		buf_free(&spelling);
	}
	TABLE_FOREACH (struct word, word, &words)
		free(word->text);
	table_free(&words);
	return 0;
}
