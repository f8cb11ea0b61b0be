/* Counts the distinct words of its input: slowly, or with -DHASHED quickly. */
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define MAX_WORDS 1000000

static int count;

#ifdef HASHED
static bool add_word(char *word)
{
	if (count == 0)
		hcreate(MAX_WORDS);
	return !hsearch((ENTRY){ .key = word }, FIND) &&
	       hsearch((ENTRY){ .key = strdup(word) }, ENTER);
}
#else
static bool add_word(const char *word)
{
	static char *words[MAX_WORDS];
	for (int i = 0; i < count; i++)
		if (strcmp(words[i], word) == 0)
			return false;
	words[count] = strdup(word);
	return true;
}
#endif

int main(void)
{
	char word[64];
	while (count < MAX_WORDS && scanf("%63s", word) == 1)
		count += add_word(word);
	printf("%d distinct words\n", count);
}
