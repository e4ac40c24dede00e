#include "jobs.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

enum { NUMBER, SEQUENCE, STRUCT, UNUSED };              /* a SEQUENCE is an array or a list */
enum { ABSENT, GIVEN, BLANK, BORROWED, HELD, ENTRIES }; /* the numbers of a BLANK are undefined */
enum { GARBAGE = 0xa5 };

typedef struct type {
    int64_t kind, count; /* of bytes, axes or members */
    size_t size, alignment, offset;
    struct type *parts;
} type;

typedef struct {
    char *data;
    int64_t shape[];
} descriptor;

typedef struct {
    int64_t passing;
    type type;
    char *value;
} argument;

typedef struct call {
    int64_t caller, count;
    argument *arguments;
} call;

typedef struct piece {
    void *data;
    struct piece *next;
} piece;

void fail(const job *job, const char *format, ...) {
    va_list details;
    va_start(details, format);
    fprintf(stderr, "%s: ", job->name), vfprintf(stderr, format, details), fputc('\n', stderr);
    _exit(1);
}

static size_t rounded(size_t bytes, size_t alignment) { return (bytes + alignment - 1) / alignment * alignment; }

static int64_t length(const type *type, const descriptor *sequence) {
    int64_t product = sequence->data != NULL;
    for (int axis = 0; axis < type->count; axis++) product *= sequence->shape[axis];
    return product;
}

/* ---- Reading */

static FILE *file;

static void read_bytes(void *to, size_t bytes) {
    if (fread(to, 1, bytes, file) != bytes) abort();
}

static int64_t read_word(void) {
    int64_t word;
    return read_bytes(&word, sizeof word), word;
}

static type read_type(void) {
    type read = {.kind = read_word(), .alignment = 1};
    read.count = read_word();
    int64_t parts = read.kind == NUMBER ? 0 : read.kind == SEQUENCE ? 1 : read.count;
    read.parts = calloc(parts, sizeof(type));
    for (type *part = read.parts; part < read.parts + parts; part++) {
        *part = read_type();
        part->offset = rounded(read.size, part->alignment);
        read.size = part->offset + part->size;
        if (part->alignment > read.alignment) read.alignment = part->alignment;
    }
    if (read.kind == NUMBER) read.size = read.alignment = read.count;
    if (read.kind == SEQUENCE) read.alignment = 8, read.size = 8 + 8 * read.count;
    read.size = rounded(read.size, read.alignment);
    return read;
}

static void read_values(const type *type, char *to, int64_t count) {
    if (type->kind == NUMBER) return read_bytes(to, count * type->size);
    for (; count--; to += type->size) {
        descriptor *sequence = (descriptor *)to;
        for (int k = 0; type->kind == STRUCT && k < type->count; k++)
            read_values(&type->parts[k], to + type->parts[k].offset, 1);
        if (type->kind != SEQUENCE || !read_word()) continue;
        read_bytes(sequence->shape, 8 * type->count);
        sequence->data = to; /* anything but NULL, for length() */
        sequence->data = calloc(length(type, sequence) + 1, type->parts->size);
        read_values(type->parts, sequence->data, length(type, sequence));
    }
}

static call read_call(void) {
    call read = {.caller = read_word()};
    read.arguments = calloc(read.count = read_word(), sizeof(argument));
    for (argument *each = read.arguments; each < read.arguments + read.count; each++) {
        each->passing = read_word();
        if (each->passing == ABSENT || each->passing >= HELD) continue;
        each->type = read_type();
        read_values(&each->type, each->value = calloc(1, each->type.size), 1);
    }
    return read;
}

job *read_jobs(const char *path, int64_t *count) {
    file = fopen(path, "rb");
    job *jobs = calloc(*count = read_word(), sizeof *jobs);
    for (job *each = jobs; each < jobs + *count; each++) {
        read_bytes(each, offsetof(job, calls));
        each->calls = calloc(each->count, sizeof(call));
        for (int k = 0; k < each->count; k++) each->calls[k] = read_call();
    }
    fclose(file);
    return jobs;
}

/* ---- Values */

static void *undefined(piece **owner, size_t bytes) {
    piece *made = malloc(sizeof *made);
    *made = (piece){memset(malloc(bytes), GARBAGE, bytes), *owner};
    VALGRIND_MAKE_MEM_UNDEFINED(made->data, bytes);
    return (*owner = made)->data;
}

static void free_pieces(piece *first) {
    for (piece *next; first; first = next) next = first->next, free(first->data), free(first);
}

static void copy(const type *type, char *to, const char *from, int64_t count, bool blank, piece **owner) {
    if (type->kind == NUMBER) return (void)memcpy(to, from, blank ? 0 : count * type->size);
    for (; count--; to += type->size, from += type->size) {
        const descriptor *source = (const descriptor *)from;
        for (int k = 0; type->kind == STRUCT && k < type->count; k++)
            copy(&type->parts[k], to + type->parts[k].offset, from + type->parts[k].offset, 1, blank, owner);
        if (type->kind != STRUCT) memcpy(to, from, type->size);
        if (type->kind != SEQUENCE || !source->data) continue;
        char *data = ((descriptor *)to)->data = undefined(owner, length(type, source) * type->parts->size);
        copy(type->parts, data, source->data, length(type, source), blank, owner);
    }
}

static void digest_bytes(uint64_t *digest, const char *data, size_t bytes) {
    VALGRIND_CHECK_MEM_IS_DEFINED(data, bytes);
    for (size_t at = 0; at < bytes; at += 8) {
        uint64_t word = 0;
        bytes - at < 8 ? memcpy(&word, data + at, bytes - at) : memcpy(&word, data + at, 8);
        *digest = (*digest ^ *digest >> 29 ^ word) * 0x9e3779b97f4a7c15;
    }
}

static void digest_values(uint64_t *digest, const type *type, const char *at, int64_t count) {
    if (type->kind == NUMBER) return digest_bytes(digest, at, count * type->size);
    for (; count--; at += type->size) {
        const descriptor *sequence = (const descriptor *)at;
        for (int k = 0; type->kind == STRUCT && k < type->count; k++)
            digest_values(digest, &type->parts[k], at + type->parts[k].offset, 1);
        if (type->kind == SEQUENCE) digest_values(digest, type->parts, sequence->data, length(type, sequence));
    }
}

/* ---- Calls */

static outcome perform(const call *call, adcc_context *context, void *held, uint64_t digest, piece **borrowed) {
    void *given[call->count + 1];
    piece *pieces = NULL;
    const adcc_pattern *pattern = held;
    for (int k = 0; k < call->count; k++) {
        const argument *each = &call->arguments[k];
        piece **owner = each->passing == BORROWED ? borrowed : &pieces;
        given[k] = each->passing == HELD ? held : NULL;
        if (each->passing == ENTRIES) given[k] = undefined(owner, 8 * pattern->nonzeros);
        if (!each->value) continue;
        copy(&each->type, given[k] = undefined(owner, each->type.size), each->value, 1, each->passing == BLANK, owner);
    }
    adcc_status status = callers[call->caller](context, given);
    for (int k = 0; status == ADCC_OK && k < call->count; k++) {
        if (call->arguments[k].value) digest_values(&digest, &call->arguments[k].type, given[k], 1);
        if (call->arguments[k].passing != ENTRIES) continue;
        digest_bytes(&digest, given[k], 8 * pattern->nonzeros);
        digest_bytes(&digest, (const char *)pattern->row_starts, 4 * (pattern->rows + 1));
        digest_bytes(&digest, (const char *)pattern->column_indices, 4 * pattern->nonzeros);
    }
    free_pieces(pieces);
    return (outcome){status, status == ADCC_OK ? digest : 0};
}

begun begin(const job *job, adcc_context *context) {
    begun made = {.job = job};
    char *held = made.held = undefined(&made.borrowed, job->held_bytes);
    made.so_far = perform(job->calls, context, held, 1, &made.borrowed);
    for (int k = 0; made.so_far.status != ADCC_OK && k < job->held_bytes; k++)
        if (held[k]) fail(job, "a failed call did not zero its tape or pattern");
    return made;
}

outcome resume(const begun *first, adcc_context *context) {
    if (first->so_far.status != ADCC_OK || first->job->count == 1) return first->so_far;
    return perform(first->job->calls + 1, context, first->held, first->so_far.digest, NULL);
}

size_t segment_bytes(const begun *first) {
    return first->job->count > 1 ? keepers[first->job->keeper].bytes(first->held) : 0;
}

void finish(begun *done) {
    if (done->job->count > 1) keepers[done->job->keeper].free(done->held);
    free_pieces(done->borrowed);
}

outcome run(const job *job, adcc_context *context) {
    begun first = begin(job, context);
    outcome whole = resume(&first, context);
    finish(&first);
    return whole;
}
