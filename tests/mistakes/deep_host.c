/* Runs the recursions of deep_model.py on stacks of many kinds and sizes, with no memory below them. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "expect.h"
#include "model.h"

enum { KIB = 1024, LARGEST = 1024 * KIB };

static adcc_context shared = {.threads = 3}, *ctx = &shared;
static double ones[4096], sums[COUNT(ones)], value, slope;
static const adcc_f64_1 x = {ones, {COUNT(ones)}};
static adcc_f64_1 d_x = {sums, {COUNT(ones)}};

#define CALLS(f)                                                                                        \
    static adcc_status f(int64_t n) { return slope = n, m_##f(ctx, &x, n, &value); }                    \
    static adcc_status f##_grad(int64_t n) {                                                            \
        adcc_status status = m_##f##_grad(ctx, &x, n, &value, &d_x);                                    \
        slope = 0;                                                                                      \
        EACH(sum, sums) slope += *sum;                                                                  \
        return status;                                                                                  \
    }
CALLS(plain) CALLS(forked) CALLS(wide) CALLS(pooled)

static adcc_status plain_jvp(int64_t n) { return m_plain_jvp(ctx, &x, n, &value, &x, &slope); }

#define ROW(f) {#f, f}
static const struct { const char *name; adcc_status (*call)(int64_t); } functions[] = {
    ROW(plain), ROW(plain_grad), ROW(plain_jvp), ROW(forked), ROW(forked_grad), ROW(wide), ROW(wide_grad), ROW(pooled),
    ROW(pooled_grad),
};

static const char *stack_name;
static int64_t allowed; /* a depth that must fit */

static bool fits(adcc_status (*call)(int64_t), int64_t n) {
    adcc_status status = call(n);
    if (status) EXPECT(status == ADCC_RAISED && (!ctx || !strcmp(ctx->exception, "RecursionError")));
    if (!status) EXPECT(value == 1 && slope == n);
    return !status;
}

static void *recurse(void *is_small) {
    EACH(f, functions) {
        DOING("%s on %s", f->name, stack_name);
        EXPECT(!fits(f->call, -1));
        if (strncmp(f->name, "wide", 4) || allowed > 50) EXPECT(fits(f->call, f->name[1] == 'o' ? 20 : allowed));
        /* The last depth that fits leaves the least room for the reverse sweep, and for freeing the tape. */
        for (int64_t depth = 0, step = 1 << 13; is_small && strncmp(f->name, "pooled", 6) && step; step /= 2)
            depth += step * fits(f->call, depth + step);
    }
    return NULL;
}

/* To tell where a stack is, glibc calls this. */
static int reallocations;
void *__libc_realloc(void *, size_t);
void *realloc(void *old, size_t size) { return reallocations++, __libc_realloc(old, size); }

static void *recurse_in_fixed_buffer(void *unused) {
    static char buffer[4 * KIB];
    adcc_context own = {0};
    DOING("a fixed buffer");
    m_context_use(&own, buffer, sizeof buffer);
    int before = reallocations;
    EXPECT(m_plain(&own, &x, -1, &value) == ADCC_RAISED && before > 0 && reallocations == before);
    return unused;
}

static char *top;

/* They all end at one address, so that a context could take one for another. */
static char *stack_of(size_t size) {
    EXPECT(!mprotect(top - LARGEST - 64 * KIB, LARGEST + 64 * KIB, PROT_NONE));
    EXPECT(!mprotect(top - size, size, PROT_READ | PROT_WRITE));
    return top - size;
}

static void on_thread(const char *name, size_t size, int64_t depth) {
    pthread_attr_t attributes;
    pthread_t thread;
    stack_name = name, allowed = depth;
    pthread_attr_init(&attributes);
    if (pthread_attr_setstack(&attributes, stack_of(size), size)) return; /* AArch64 wants 128 KiB */
    EXPECT(!pthread_create(&thread, &attributes, recurse, top));
    pthread_join(thread, NULL);
}

static void recurse_in_coroutine(void) { recurse(top); }

static void on_coroutine(const char *name, size_t size, int64_t depth) {
    ucontext_t caller, coroutine;
    stack_name = name, allowed = depth;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack_of(size), .ss_size = size}, coroutine.uc_link = &caller;
    makecontext(&coroutine, recurse_in_coroutine, 0);
    swapcontext(&caller, &coroutine);
}

int main(void) {
    EACH(one, ones) *one = 1;
    top = (char *)mmap(NULL, 2 * LARGEST, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 2 * LARGEST;
    for (int without_context = 0; without_context < 2; without_context++) {
        ctx = without_context ? NULL : &shared;
        stack_name = "the main stack", allowed = 1000;
        recurse(NULL);
        on_thread("1 MiB", LARGEST, 1000);
        on_thread("128 KiB", 128 * KIB, 200);
        on_thread("64 KiB", 64 * KIB, 50);
        on_coroutine("a stack that nobody knows", 64 * KIB, 50);
    }
    ctx = &shared;
    m_context_stack(ctx, top - LARGEST, LARGEST);
    on_coroutine("a declared stack", LARGEST, 1000);
    on_thread("1 MiB, also declared", LARGEST, 1000);
    m_context_stack(ctx, NULL, 0);
    on_thread("64 KiB again", 64 * KIB, 50);
    m_context_free(ctx);

    pthread_t thread;
    pthread_create(&thread, NULL, recurse_in_fixed_buffer, NULL);
    pthread_join(thread, NULL);
}
