/* What a host can see and set of a watched library's memory. watch.c is the library's side. */
#include <stdbool.h>
#include <stddef.h>

typedef enum {
    MALLOC,
    REQUEST, /* of generated code, for a block, a tape's record or a result */
    THREAD,  /* creating one, or registering a handler that the pool needs */
    RESOURCES
} resource;

typedef struct {
    bool guarded;  /* each piece of memory stands alone, so that memcheck knows its bounds; for one caller at a time */
    bool hesitant; /* a thread pauses after each unlock, so that the others get their shares */
    struct {
        _Atomic long asked, refused;
        long first, last; /* of those to refuse, counted from 1 */
    } of[RESOURCES];
    _Atomic long live_bytes, threads_started;
} watch;

watch *checked_watch(void);
