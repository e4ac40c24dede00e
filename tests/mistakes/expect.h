#include <stdio.h>
#include <stdlib.h>

static char doing[256];

#define DOING(...) snprintf(doing, sizeof doing, __VA_ARGS__)
#define EXPECT(fact) ((fact) ? (void)0 : (fprintf(stderr, "%s: line %d: %s\n", doing, __LINE__, #fact), exit(1)))
#define COUNT(table) ((int)(sizeof table / sizeof *table))
#define EACH(item, table) for (__typeof__(&table[0]) item = table; item < table + COUNT(table); item++)
