#ifndef ADCC_COMMON_DECLARATIONS
#define ADCC_COMMON_DECLARATIONS

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `name` is an identifier, unique in the translation unit, that says what is asserted. */
#if defined(__cplusplus)
#define ADCC_STATIC_ASSERT(condition, name) static_assert(condition, #name)
#else
#define ADCC_STATIC_ASSERT(condition, name) typedef char adcc_assert_##name[(condition) ? 1 : -1]
#endif

/* A pointer or a size_t takes 8 bytes in these structs, on wasm32 too, so that all targets share their layouts. */
#if UINTPTR_MAX > 0xffffffff
#define ADCC_PADDED
#else
#define ADCC_PADDED __attribute__((aligned(8))); unsigned : 32
#endif

typedef enum adcc_status {
    ADCC_OK = 0,
    ADCC_BAD_SHAPE,       /* extents that do not agree */
    ADCC_OUT_OF_BOUNDS,   /* an index outside its array or list */
    ADCC_ALIASED,         /* a written array or a shadow overlaps another array */
    ADCC_NO_MEMORY,       /* malloc failed, or the buffer given to context_use is too small */
    ADCC_BAD_TAPE,        /* a zeroed or freed tape, or another function's */
    ADCC_RAISED,          /* raise or assert in the model */
    ADCC_UNSUPPORTED_CPU, /* the library was built for instructions that this machine lacks */
    ADCC_BAD_ARGUMENT,    /* a NULL or misaligned pointer, or another function's pattern */
    ADCC_PATTERN_CHANGED, /* the sparse matrix has another shape than its pattern, or an entry outside it */
    ADCC_NOT_FINITE,      /* with --debug: finite operands gave inf or NaN, as a value or as a derivative */
    ADCC_CANCELLED        /* context_cancel was called */
} adcc_status;

/* The workspace and the last error of one thread's calls, to any number of adcc libraries.
 * Start from `adcc_context ctx = {0};` (`= {}` in C++), and end with any library's context_free. */
typedef struct adcc_context {
    size_t peak_bytes ADCC_PADDED;     /* the most workspace that any call has needed, kept results included */
    const char *exception ADCC_PADDED; /* after a failure, the name of the Python exception class; else NULL */
    char message[512];                 /* after a failure, "model.py:7: what went wrong"; else "" */
    void *internal[232 / sizeof(void *)];
    int64_t threads; /* for prange loops, the caller's included; 0 for ADCC_NUM_THREADS, or else one per CPU */
} adcc_context;

ADCC_STATIC_ASSERT(sizeof(adcc_context) == 768, context_size);

/* Where a sparse matrix has entries, as CSR that counts from 0, and how to compute them.
 * It may be moved with memcpy; free exactly one copy. */
typedef struct adcc_pattern {
    int64_t rows, columns, nonzeros;
    const int32_t *row_starts ADCC_PADDED;     /* rows + 1 */
    const int32_t *column_indices ADCC_PADDED; /* nonzeros, ascending in each row */
    int64_t colours;                           /* the directions of forward mode that the values take */
    bool exact; /* the host may set it, to have any other decision or index refused at once */
    void *internal[88 / sizeof(void *)];
} adcc_pattern;

ADCC_STATIC_ASSERT(sizeof(adcc_pattern) == 144, pattern_size);

#endif /* ADCC_COMMON_DECLARATIONS */

/* A function is linked by a name that holds a digest of its declaration, so that a library which disagrees with this
 * header is refused by the linker. To link by the plain names, define ADCC_LINKS_TO(name) as nothing. */
#if !defined(ADCC_LINKS_TO) && defined(__GNUC__) && defined(__has_attribute)
#define ADCC_TEXT(words) #words
#define ADCC_LABEL(prefix, name) __asm__(ADCC_TEXT(prefix) name)
#if __has_attribute(__noplt__) /* the loader then refuses it too, and does not wait for the first call */
#define ADCC_LINKS_TO(name) ADCC_LABEL(__USER_LABEL_PREFIX__, name) __attribute__((__noplt__))
#else
#define ADCC_LINKS_TO(name) ADCC_LABEL(__USER_LABEL_PREFIX__, name)
#endif
#elif !defined(ADCC_LINKS_TO)
#define ADCC_LINKS_TO(name)
#endif
