/* Linked into a library whose calls for memory and threads have been diverted here; see watched.py.
 * Each function takes the one that it stands for, and then that one's arguments. */
#define _GNU_SOURCE
#include "watch.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <search.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
#include <valgrind/helgrind.h>
#include <valgrind/memcheck.h>

enum { GAP = 64 };
typedef void *allocator(void *call, int64_t bytes);
typedef void counter(void *call, void *data);

static watch state;

watch *checked_watch(void) { return &state; }

static bool refuses(resource kind) {
    long number = ++state.of[kind].asked;
    return number >= state.of[kind].first && number <= state.of[kind].last && ++state.of[kind].refused;
}

/* ---- The C library */

void *watched_malloc(void *(*real)(size_t), size_t bytes) {
    void *data = refuses(MALLOC) ? NULL : real(bytes);
    state.live_bytes += malloc_usable_size(data);
    return data;
}

void watched_free(void (*real)(void *), void *data) {
    state.live_bytes -= malloc_usable_size(data);
    real(data);
}

int watched_pthread_create(int (*real)(void *, void *, void *, void *), void *a, void *b, void *c, void *d) {
    return refuses(THREAD) ? EAGAIN : (state.threads_started++, real(a, b, c, d));
}

int watched_pthread_atfork(int (*real)(void *, void *, void *), void *a, void *b, void *c) {
    return refuses(THREAD) ? ENOMEM : real(a, b, c);
}

int watched_atexit(int (*real)(void *), void *handler) { return refuses(THREAD) ? -1 : real(handler); }

int watched_pthread_mutex_unlock(int (*real)(void *), void *mutex) {
    int error = real(mutex);
    if (state.hesitant) usleep(1000);
    return error;
}

/* helgrind does not know what an atomic operation orders. */
void watched_releasing(void *word) { ANNOTATE_HAPPENS_BEFORE(word); }
void watched_acquired(void *word) { ANNOTATE_HAPPENS_AFTER(word); }

/* ---- Memory that is never released alone has a gap on each side */

void *watched_fence(char *start, int64_t bytes) {
    if (state.guarded) {
        VALGRIND_MAKE_MEM_NOACCESS(start, bytes + 2 * GAP);
        VALGRIND_MAKE_MEM_UNDEFINED(start + GAP, bytes);
    }
    return start + GAP;
}

static bool is_guarded(int64_t bytes) { return state.guarded && (uint64_t)bytes < 1ull << 40; }

void *watched_allocate_tape(allocator *real, void *call, int64_t bytes) {
    if (refuses(REQUEST)) return NULL;
    if (!is_guarded(bytes)) return real(call, bytes);
    char *start = real(call, bytes + 2 * GAP);
    return start ? watched_fence(start, bytes) : NULL;
}

void *watched_allocate_result(allocator *real, void *call, int64_t bytes) {
    return watched_allocate_tape(real, call, bytes);
}

/* ---- Each block is an allocation of its own, which is not used again before the call ends */

typedef struct block {
    void *data, *call;
    int64_t bytes, references;
    struct block *next;
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_address, *outermost;
static block *blocks;

static int compare(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((block *)a)->data, second = (uintptr_t)((block *)b)->data;
    return (first > second) - (first < second);
}

static void *new_block(void *call, int64_t bytes) {
    void *data;
    if (posix_memalign(&data, 64, bytes + !bytes)) return NULL;
    VALGRIND_MAKE_MEM_NOACCESS(data, !bytes);
    block *made = malloc(sizeof *made);
    pthread_mutex_lock(&lock);
    *made = (block){data, call, bytes, 1, blocks};
    tsearch(blocks = made, &by_address, compare);
    pthread_mutex_unlock(&lock);
    return data;
}

/* As in the runtime, a call counts only the references to its own blocks. */
static block *counted(void *call, void *data) {
    pthread_mutex_lock(&lock);
    block **node = tfind(&(block){.data = data}, &by_address, compare), *found = node ? *node : NULL;
    pthread_mutex_unlock(&lock);
    if (!found || found->call != call) return NULL;
    if (!found->references) VALGRIND_PRINTF_BACKTRACE("a block is counted after its last release\n"), abort();
    return found;
}

static void poison(block *dead) {
    dead->references = 0;
    VALGRIND_MAKE_MEM_NOACCESS(dead->data, dead->bytes);
}

void *watched_allocate(allocator *real, void *call, int64_t bytes) {
    return refuses(REQUEST) ? NULL : is_guarded(bytes) ? new_block(call, bytes) : real(call, bytes);
}

void *watched_allocate_shared(allocator *real, void *call, int64_t bytes) {
    return watched_allocate(real, is_guarded(bytes) ? outermost : call, bytes);
}

void watched_retain(counter *real, void *call, void *data) {
    block *found = state.guarded ? counted(call, data) : NULL;
    found ? (void)found->references++ : real(call, data);
}

void watched_release(counter *real, void *call, void *data) {
    block *found = state.guarded ? counted(call, data) : NULL;
    if (!found) real(call, data);
    else if (!--found->references) poison(found);
}

int64_t watched_dying_bytes(int64_t (*real)(void *, void *), void *call, void *data) {
    block *found = state.guarded ? counted(call, data) : NULL;
    return !found ? real(call, data) : found->references == 1 ? found->bytes : 0;
}

void watched_enter(counter *real, void *call, void *context) {
    if (state.guarded) outermost = call;
    real(call, context);
}

void watched_end_of_share(void *share) {
    if (!state.guarded) return;
    pthread_mutex_lock(&lock);
    for (block *each = blocks; each; each = each->next)
        if (each->call == share) poison(each), each->call = NULL;
    pthread_mutex_unlock(&lock);
}

static void free_block(void *dead) { free(((block *)dead)->data), free(dead); }

int watched_leave(int (*real)(void *, int), void *call, int status) {
    if (state.guarded) tdestroy(by_address, free_block), by_address = blocks = NULL;
    return real(call, status);
}
