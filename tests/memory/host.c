/* host CHECK REGEX CALLS: one check of the jobs in jobs.bin whose names match.
 * It exits with 1 at the first fault. It prints its figures after "=", and the errors of the model's own after "#". */
#define _GNU_SOURCE
#include <limits.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <valgrind/valgrind.h>

#include "jobs.h"
#include "watch.h"

void checked_context_use(adcc_context *, void *, size_t);
void checked_context_free(adcc_context *);

enum { CALLERS = 2, BUFFER_SIZES = 64, LIVE_TAPES = 8 };

/* What a job does when nothing is in its way. */
typedef struct {
    const job *job;
    outcome outcome;
    adcc_context measured; /* it holds no memory */
    size_t buffer_bytes;
} usual;

static watch *watched;
static job *jobs;
static int64_t job_count;

static void require_usual(const usual *usual, outcome found, const char *when) {
    if (found.status != usual->outcome.status || found.digest != usual->outcome.digest)
        fail(usual->job, "other numbers, or status %d in place of %d, %s", found.status, usual->outcome.status, when);
}

static void require_no_leak(const job *job, adcc_context *context) {
    checked_context_free(context);
    if (watched->live_bytes) fail(job, "%ld bytes leak", (long)watched->live_bytes);
}

static usual measure(const job *job) {
    usual found = {.job = job};
    begun first = begin(job, &found.measured);
    found.outcome = resume(&first, &found.measured);
    if (found.outcome.status) printf("# %s: %s\n", job->name, found.measured.message);
    found.buffer_bytes = found.measured.peak_bytes + segment_bytes(&first);
    finish(&first);
    checked_context_use(&found.measured, NULL, 0);
    require_no_leak(job, NULL);
    return found;
}

static void *use_buffer(const usual *usual, adcc_context *context, size_t bytes) {
    void *buffer;
    if (posix_memalign(&buffer, 64, bytes)) abort();
    *context = usual->measured;
    checked_context_use(context, buffer, bytes);
    return buffer;
}

/* ---- For memcheck */

static void check_bounds(const job *job) {
    adcc_context context = {0};
    watched->guarded = true;
    outcome guarded = run(job, &context);
    require_no_leak(job, &context);
    watched->guarded = false;

    usual usual = measure(job);
    require_usual(&usual, guarded, "with guarded memory");
    void *buffer = use_buffer(&usual, &context, usual.buffer_bytes);
    long mallocs = watched->of[MALLOC].asked;
    if (!guarded.status) require_usual(&usual, run(job, &context), "in a buffer of the measured size");
    if (watched->of[MALLOC].asked != mallocs) fail(job, "malloc was called despite a fixed buffer");
    free(buffer);
}

/* ---- For helgrind */

typedef struct {
    const usual *usual;
    const begun *shared;
    begun given; /* for this thread to free */
    pthread_t thread;
} guest;

static void *visit(void *argument) {
    guest *self = argument;
    adcc_context context = {0};
    require_usual(self->usual, resume(self->shared, &context), "from a tape or pattern that threads share");
    require_usual(self->usual, resume(&self->given, &context), "from another thread's tape or pattern");
    finish(&self->given);
    require_usual(self->usual, run(self->usual->job, &context), "while other threads call");
    checked_context_free(&context);
    return NULL;
}

/* The owner of a fixed buffer goes on calling, while other threads read and free what it made there. */
static void check_races(const job *job) {
    usual usual = measure(job);
    adcc_context context;
    guest guests[CALLERS];
    void *buffer = use_buffer(&usual, &context, (CALLERS + 3) * usual.buffer_bytes + 4096);
    begun shared = begin(job, &context);
    for (guest *each = guests; each < guests + CALLERS; each++) {
        *each = (guest){&usual, &shared, begin(job, &context)};
        pthread_create(&each->thread, NULL, visit, each);
    }
    usleep(2000); /* gives the guests a start, and orders nothing */
    require_usual(&usual, run(job, &context), "while other threads free its tapes");
    for (guest *each = guests; each < guests + CALLERS; each++) pthread_join(each->thread, NULL);
    finish(&shared);
    require_no_leak(job, &context);
    free(buffer);
}

/* ---- Refused memory and threads */

static long refusals[RESOURCES], small_buffers;

static void refuse(resource kind, long first, long last) {
    watched->of[kind].asked = watched->of[kind].refused = 0;
    watched->of[kind].first = first, watched->of[kind].last = last;
}

static void require_no_memory(const job *job, outcome found, const adcc_context *context, const char *when) {
    if (found.status != ADCC_NO_MEMORY) fail(job, "status %d, %s", found.status, when);
    if (context && strcmp(context->exception, "MemoryError"))
        fail(job, "the error is %s: %s, %s", context->exception, context->message, when);
}

typedef enum { NEW_CONTEXT, NO_CONTEXT, FIXED_BUFFER } way;

/* The arena asks malloc a second time, for less, so a call may get over a `single` refusal. */
static void refuse_each(const usual *usual, resource kind, way way, bool single) {
    bool reached = true;
    for (long number = 1; reached; number++) {
        char when[96];
        snprintf(when, sizeof when, "after %s %ld was refused %s%s", kind == MALLOC ? "malloc" : "request", number,
                 single ? "alone" : "with all later ones", (char *[]){"", ", with no context", ", in a buffer"}[way]);
        adcc_context own = {0}, *context = way == NO_CONTEXT ? NULL : &own;
        void *buffer = way == FIXED_BUFFER ? use_buffer(usual, context, usual->buffer_bytes) : NULL;
        refuse(kind, number, single ? number : LONG_MAX);
        outcome found = run(usual->job, context);
        refusals[kind] += reached = watched->of[kind].refused;
        refuse(kind, 0, 0);
        if (!reached || (kind == MALLOC && single && found.status == ADCC_OK)) require_usual(usual, found, when);
        else require_no_memory(usual->job, found, context, when);
        require_usual(usual, run(usual->job, context), when);
        require_no_leak(usual->job, context);
        free(buffer);
    }
}

static void try_small_buffers(const usual *usual) {
    size_t step = (usual->buffer_bytes / BUFFER_SIZES + 63) / 64 * 64;
    for (size_t bytes = 0; bytes < usual->buffer_bytes; bytes += step, small_buffers++) {
        adcc_context context;
        void *buffer = use_buffer(usual, &context, bytes);
        outcome found = run(usual->job, &context);
        if (found.status == ADCC_OK) require_usual(usual, found, "in a small buffer");
        else require_no_memory(usual->job, found, &context, "in a small buffer");
        require_no_leak(usual->job, &context);
        free(buffer);
    }
}

static void check_memory_failures(const job *job) {
    usual usual = measure(job);
    if (usual.outcome.status) return;
    bool needs_context = run(job, NULL).status == ADCC_NO_MEMORY; /* it keeps a result */
    for (way way = NEW_CONTEXT; way <= (needs_context ? NEW_CONTEXT : NO_CONTEXT); way++)
        refuse_each(&usual, MALLOC, way, true), refuse_each(&usual, MALLOC, way, false);
    refuse_each(&usual, REQUEST, FIXED_BUFFER, true);
    try_small_buffers(&usual);
}

/* A pool starts once, so each attempt has a process of its own. The first refuses nothing. */
static void check_thread_failures(const job *job) {
    enum { HANDLERS = 2 };
    struct { usual usual; bool reached; } *told;
    told = mmap(NULL, sizeof *told, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (long number = 0; number == 0 || told->reached; refusals[THREAD] += number++ && told->reached) {
        int status;
        fflush(stdout);
        if (fork() == 0) {
            adcc_context context = {0};
            refuse(THREAD, number, number);
            outcome found = run(job, &context);
            if (!number) told->usual = (usual){job, found};
            told->reached = number < watched->of[THREAD].asked ? true : watched->of[THREAD].refused;
            require_usual(&told->usual, found, "without a thread");
            require_usual(&told->usual, run(job, &context), "after a thread could not start");
            if (number && number <= HANDLERS && watched->threads_started)
                fail(job, "threads were started although a handler for exit or fork could not be registered");
            require_no_leak(job, &context);
            exit(0);
        }
        if (wait(&status) < 0 || status) fail(job, "refusal %ld of a thread ended the process", number);
    }
    munmap(told, sizeof *told);
}

/* ---- A long life */

static long resident_kib(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%*d %ld", &pages) != 1) abort();
    fclose(file);
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

/* Random jobs on one context. Tapes and patterns live on for a random time, and a call in fifty runs out of memory. */
static void soak(long calls) {
    usual *usuals = calloc(job_count, sizeof *usuals);
    for (int k = 0; k < job_count; k++) usuals[k] = measure(&jobs[k]);
    adcc_context context = {0};
    begun alive[LIVE_TAPES] = {0};
    long made = 0;
    for (int tenth = 1; tenth <= 10; tenth++) {
        while (made < calls / 10 * tenth) {
            const usual *usual = &usuals[random() % job_count];
            begun *first = &alive[random() % LIVE_TAPES];
            if (first->job) finish(first);
            long refused = random() % 50 ? 0 : 1 + random() % 8;
            refuse(REQUEST, refused, refused);
            *first = begin(usual->job, &context);
            outcome found = resume(first, &context);
            if (!watched->of[REQUEST].refused) require_usual(usual, found, "in the soak");
            made += first->so_far.status ? 1 : usual->job->count;
        }
        for (begun *each = alive; each < alive + LIVE_TAPES; each->job = NULL, each++)
            if (each->job) finish(each);
        if (tenth != 2 && tenth != 10) continue;
        const char *when = tenth == 2 ? "early" : "late";
        printf("= bytes held %s %ld\n= KiB resident %s %ld\n", when, (long)watched->live_bytes, when, resident_kib());
    }
    require_no_leak(jobs, &context);
    printf("= calls %ld\n", made);
}

static void for_each_job(void (*check)(const job *)) {
    for (const job *each = jobs; each < jobs + job_count; each++) {
        VALGRIND_PRINTF("job %s\n", each->name);
        check(each);
    }
}

int main(int count, char **words) {
    int64_t total;
    regex_t wanted;
    if (count != 4 || regcomp(&wanted, words[2], REG_EXTENDED)) return 2;
    jobs = read_jobs("jobs.bin", &total);
    for (int k = 0; k < total; k++) {
        if (regexec(&wanted, jobs[k].name, 0, NULL, 0)) continue;
        job chosen = jobs[k];
        jobs[k] = jobs[job_count], jobs[job_count++] = chosen;
    }
    regfree(&wanted);
    watched = checked_watch();
    setenv("ADCC_NUM_THREADS", "3", 1);
    if (!strcmp(words[1], "bounds")) for_each_job(check_bounds);
    if ((watched->hesitant = !strcmp(words[1], "races"))) for_each_job(check_races);
    if (!strcmp(words[1], "soak")) soak(atol(words[3]));
    if (!strcmp(words[1], "failures")) {
        for_each_job(check_thread_failures);
        for_each_job(check_memory_failures);
        printf("= refused mallocs %ld\n= refused requests %ld\n", refusals[MALLOC], refusals[REQUEST]);
        printf("= refused threads %ld\n= small buffers %ld\n", refusals[THREAD], small_buffers);
    }
    printf("= jobs %ld\n", (long)job_count);
}
