/* Makes the calls that jobs.py has written down. Each call gets new copies of its arguments, and each array in them is
 * an allocation of its own. */
#include "adcc.h"

typedef adcc_status caller(adcc_context *, void **arguments);
typedef struct {
    void (*free)(void *);
    size_t (*bytes)(void *);
} keeper; /* of a tape or a pattern */
extern caller *const callers[];
extern const keeper keepers[];

typedef struct {
    char name[128];
    int64_t held_bytes, keeper, count;
    struct call *calls;
} job;

typedef struct {
    adcc_status status;
    uint64_t digest; /* of all the numbers that the calls leave behind */
} outcome;

/* A job whose first call has been made. */
typedef struct {
    const job *job;
    outcome so_far;
    void *held; /* the tape or the pattern, if it has one */
    struct piece *borrowed;
} begun;

job *read_jobs(const char *path, int64_t *count);
begun begin(const job *, adcc_context *);
outcome resume(const begun *, adcc_context *); /* any number of times, on any thread */
size_t segment_bytes(const begun *);
void finish(begun *);
outcome run(const job *, adcc_context *); /* begins, resumes and finishes */

void fail(const job *, const char *format, ...);
