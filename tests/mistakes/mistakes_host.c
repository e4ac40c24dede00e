/* Makes each mistake in each parameter of each mode of mistakes_model.py, and prints how many calls it made. */
#include <string.h>

#include "expect.h"
#include "model.h"

/* ---- All that a call is given. Every array lies in `memory`, between gaps. */

enum { GRID, BODY, ROWS, VALUE, PAIR, SEED, T_GRID, T_BODY, T_ROWS, T_VALUE, T_PAIR, D_GRID, D_BODY, D_ROWS, M_GRID,
       M_BODY, M_ROWS, TAPE, PAIR_TAPE, JACOBIAN, HESSIAN, ENTRIES, PARAMETERS };
static const unsigned REQUIRED = 1 << GRID | 1 << BODY | 1 << ROWS | 1 << TAPE | 1 << PAIR_TAPE | 1 << JACOBIAN |
                                 1 << HESSIAN | 1 << ENTRIES;
static const double GAP = -12345;

typedef struct { adcc_f64_2 grid; m_Body body; adcc_f64_1_list rows; adcc_f64_1 items[2]; } Inputs;
typedef struct { m_squares_result pair; adcc_f64_1 items[2]; } Pair;

static Inputs x, t, d;
static Pair pair, seed, t_pair;
static adcc_f64_2 matrices[3];
static double value, t_value, memory[1024];
static bool is_gap[COUNT(memory)];
static int taken, calls;
static m_total_tape tape;
static m_squares_tape pair_tape;
static adcc_pattern jacobian, hessian;
static adcc_context ctx;
static void *pointers[PARAMETERS];
static unsigned used;

/* Sizes are multiplied by `full`, which is 1 or 0. An empty array is at NULL, unless it is `placed`. */
static int full = 1, placed = 1;

static double *take(int64_t count, double first) {
    double *start = memory + (taken += 4);
    for (int64_t k = 0; k < count; k++) is_gap[taken] = false, memory[taken++] = first + k;
    return count || placed ? start : NULL;
}

static adcc_f64_1 vector(int64_t n) { return (adcc_f64_1){take(n * full, 1), {n * full}}; }
static adcc_f64_2 matrix(int64_t m, int64_t n) { return (adcc_f64_2){take(m * n, 1), {m, n}}; }

static void set_inputs(Inputs *to, int first) {
    *to = (Inputs){matrix(2 * full, 3), {2, vector(2)}, {to->items, 2}, {vector(3), vector(1)}};
    pointers[first] = &to->grid, pointers[first + 1] = &to->body, pointers[first + 2] = &to->rows;
}

static void set_pair(Pair *to, int parameter) {
    *to = (Pair){{matrix(2 * full, 3), {to->items, 2}}, {vector(3), vector(1)}};
    pointers[parameter] = &to->pair;
}

static void set_up(bool is_hessian) {
    const int64_t sizes[] = {6 * full, 1 + 2 * full, 4 * full};
    taken = 0;
    for (int k = 0; k < COUNT(memory); k++) memory[k] = GAP, is_gap[k] = true;
    set_inputs(&x, GRID), set_inputs(&t, T_GRID), set_inputs(&d, D_GRID);
    set_pair(&pair, PAIR), set_pair(&seed, SEED), set_pair(&t_pair, T_PAIR);
    for (int k = 0; k < 3; k++) {
        matrices[k] = matrix(is_hessian ? 1 + 12 * full : 1, sizes[k]);
        pointers[M_GRID + k] = &matrices[k];
    }
    pointers[VALUE] = &value, pointers[T_VALUE] = &t_value, pointers[TAPE] = &tape, pointers[PAIR_TAPE] = &pair_tape;
    pointers[JACOBIAN] = &jacobian, pointers[HESSIAN] = &hessian;
    pointers[ENTRIES] = take(is_hessian ? hessian.nonzeros : jacobian.nonzeros, 0);
}

/* ---- The modes. Each that makes a tape or a pattern comes before the one that takes it. */

static void *use(int parameter) { return used |= 1u << parameter, pointers[parameter]; }

#define P use
#define ARGUMENTS &ctx, P(GRID), P(BODY), P(ROWS)
#define TANGENTS P(T_GRID), P(T_BODY), P(T_ROWS)
#define SHADOWS P(D_GRID), P(D_BODY), P(D_ROWS)
#define MATRICES P(M_GRID), P(M_BODY), P(M_ROWS)
#define MODES(MODE)                                                          \
    MODE(total, ARGUMENTS, P(VALUE))                                         \
    MODE(total_grad, ARGUMENTS, P(VALUE), SHADOWS)                           \
    MODE(total_vjp, ARGUMENTS, P(VALUE), 1, SHADOWS)                         \
    MODE(total_augmented, ARGUMENTS, P(VALUE), P(TAPE))                      \
    MODE(total_reverse, &ctx, P(TAPE), 1, SHADOWS)                           \
    MODE(total_jvp, ARGUMENTS, P(VALUE), TANGENTS, P(T_VALUE))               \
    MODE(total_jacobian, ARGUMENTS, P(VALUE), MATRICES)                      \
    MODE(total_hvp, ARGUMENTS, P(VALUE), 1, TANGENTS, SHADOWS)               \
    MODE(total_hessian, ARGUMENTS, P(VALUE), 1, MATRICES)                    \
    MODE(total_sparse_jacobian_pattern, ARGUMENTS, NULL, P(JACOBIAN))        \
    MODE(total_sparse_jacobian, ARGUMENTS, P(VALUE), P(JACOBIAN), P(ENTRIES)) \
    MODE(total_sparse_hessian_pattern, ARGUMENTS, 1, NULL, P(HESSIAN))       \
    MODE(total_sparse_hessian, ARGUMENTS, P(VALUE), 1, P(HESSIAN), P(ENTRIES)) \
    MODE(squares, ARGUMENTS, P(PAIR))                                        \
    MODE(squares_vjp, ARGUMENTS, P(PAIR), P(SEED), SHADOWS)                  \
    MODE(squares_augmented, ARGUMENTS, P(PAIR), P(PAIR_TAPE))                \
    MODE(squares_reverse, &ctx, P(PAIR_TAPE), P(SEED), SHADOWS)              \
    MODE(squares_jvp, ARGUMENTS, P(PAIR), TANGENTS, P(T_PAIR))
#define DEFINE(name, ...) static adcc_status name(void) { return m_##name(__VA_ARGS__); }
#define LIST(name, ...) {#name, name},

MODES(DEFINE)
typedef const struct { const char *name; adcc_status (*call)(void); } Mode;
static Mode modes[] = {MODES(LIST)};

static void prepare(Mode *mode) {
    if (mode->call == total_augmented) m_total_tape_free(&tape);
    if (mode->call == squares_augmented) m_squares_tape_free(&pair_tape);
    if (mode->call == total_sparse_jacobian_pattern) m_total_pattern_free(&jacobian);
    if (mode->call == total_sparse_hessian_pattern) m_total_pattern_free(&hessian);
    set_up(strstr(mode->name, "hessian"));
}

static adcc_status attempt(Mode *mode, bool may_write) {
    static double before[COUNT(memory)];
    memcpy(before, memory, sizeof memory);
    used = 0, value = GAP, calls++;
    adcc_status status = mode->call();
    EXPECT(status ? ctx.exception && !strncmp(ctx.message, "mistakes_model.py:", 18) : !ctx.message[0]);
    for (int k = 0; k < COUNT(memory); k++) EXPECT(memory[k] == before[k] || (may_write && !is_gap[k]));
    return status;
}

/* Gives the parameters that the mode has. */
static unsigned expect_to_work(Mode *mode) {
    prepare(mode);
    EXPECT(attempt(mode, true) == ADCC_OK);
    if (used & 1 << VALUE) EXPECT(value == (91 + 2 * 3 + 15) * full);
    if (full && used & 1 << PAIR) EXPECT(pair.pair._0.data[5] == 12 && pair.items[0].data[2] == 9);
    if (full && (mode->call == total_vjp || mode->call == total_reverse))
        EXPECT(d.grid.data[5] == 6 + 12 && d.body.mass == 2 + 3 && d.items[0].data[2] == 3 + 6);
    return used;
}

/* ---- Mistakes in a descriptor, of an array or of a list */

typedef struct { char *data; int64_t extents[2]; } Descriptor;

#define PLACE(parameter, member, rank) {#member, parameter, &member, rank}
#define INPUTS(first, of) PLACE(first, of.grid, 2), PLACE(first + 1, of.body.state, 1), PLACE(first + 2, of.rows, 1), \
                          PLACE(first + 2, of.items[0], 1), PLACE(first + 2, of.items[1], 1)
#define OUTPUTS(at, of) PLACE(at, of.pair._0, 2), PLACE(at, of.pair._1, 1), PLACE(at, of.items[1], 1)

static const struct { const char *name; int parameter; void *at; int rank; } places[] = {
    INPUTS(GRID, x), INPUTS(T_GRID, t), INPUTS(D_GRID, d), OUTPUTS(PAIR, pair), OUTPUTS(SEED, seed),
    OUTPUTS(T_PAIR, t_pair), PLACE(M_GRID, matrices[0], 2), PLACE(M_BODY, matrices[1], 2), PLACE(M_ROWS, matrices[2], 2),
};

enum { NO_MISTAKE = -1 };
typedef enum { NULL_DATA, MOVE_DATA, SET_FIRST, SET_LAST, ADD_TO_LAST, SET_BOTH, NEGATE_BOTH, EMPTY_BUT } Change;

static const struct { const char *name; Change change; int64_t by; int of_argument, of_other; } mistakes[] = {
    {"NULL", NULL_DATA, 0, ADCC_BAD_ARGUMENT, ADCC_OK},
    {"an odd address", MOVE_DATA, 1, ADCC_BAD_ARGUMENT, ADCC_BAD_ARGUMENT},
    {"half aligned", MOVE_DATA, 4, ADCC_BAD_ARGUMENT, ADCC_BAD_ARGUMENT},
    {"negative", SET_FIRST, -1, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"the most negative", SET_LAST, INT64_MIN, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"the largest", SET_FIRST, INT64_MAX, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"more than memory", SET_LAST, 1LL << 49, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"bytes that wrap to 0", SET_LAST, 1LL << 61, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"bytes that wrap to the truth", ADD_TO_LAST, 1LL << 61, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"too short", ADD_TO_LAST, -1, NO_MISTAKE, ADCC_BAD_SHAPE},
    {"empty", SET_FIRST, 0, NO_MISTAKE, ADCC_BAD_SHAPE},
    {"a size that wraps to 0", SET_BOTH, 1LL << 32, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"a size that wraps below 0", SET_BOTH, 3LL << 30, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"the right size", NEGATE_BOTH, 0, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"empty and negative", EMPTY_BUT, -1, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
    {"empty and huge", EMPTY_BUT, INT64_MAX, ADCC_BAD_SHAPE, ADCC_BAD_SHAPE},
};

static void spoil(void *at, int rank, Change change, int64_t by) {
    Descriptor it;
    int64_t *first = it.extents, *last = first + rank - 1;
    memcpy(&it, at, 8 + 8 * rank);
    switch (change) {
    case NULL_DATA: it.data = NULL; break;
    case MOVE_DATA: it.data += by; break;
    case SET_FIRST: *first = by; break;
    case SET_LAST: *last = by; break;
    case ADD_TO_LAST: *last += by; break;
    case SET_BOTH: *first = *last = by; break;
    case NEGATE_BOTH: *first *= -1, *last *= -1; break;
    case EMPTY_BUT: *first = 0, *last = by; break;
    }
    memcpy(at, &it, 8 + 8 * rank);
}

static void spoil_descriptors(Mode *mode, unsigned parameters) {
    EACH(place, places) EACH(mistake, mistakes) {
        bool is_argument = place->parameter <= ROWS;
        int expected = is_argument ? mistake->of_argument : mistake->of_other;
        if (!(parameters & 1u << place->parameter) || expected == NO_MISTAKE) continue;
        if (mistake->change >= SET_BOTH && place->rank < 2) continue;
        DOING("%s, %s: %s", mode->name, place->name, mistake->name);
        prepare(mode);
        spoil(place->at, place->rank, mistake->change, mistake->by);
        /* A Hessian's other blocks lose the rows of one that is not wanted. */
        if (mode->call == total_hessian && place->parameter >= M_GRID && !expected) continue;
        /* The shape of a result is known only once the function has run. */
        EXPECT((int)attempt(mode, !expected || (!is_argument && expected == ADCC_BAD_SHAPE)) == expected);
        expect_to_work(mode);
    }
}

/* ---- Mistakes in a parameter's own pointer */

static void spoil_pointers(Mode *mode, unsigned parameters) {
    for (int k = 0; k < PARAMETERS; k++) {
        if (!(parameters & 1u << k)) continue;
        DOING("%s, parameter %d", mode->name, k);
        prepare(mode);
        pointers[k] = (char *)pointers[k] + 4;
        EXPECT(attempt(mode, false) == ADCC_BAD_ARGUMENT);
        prepare(mode);
        pointers[k] = NULL;
        if (REQUIRED & 1u << k)
            EXPECT(attempt(mode, false) == ADCC_BAD_ARGUMENT);
        else if (mode->call != total_hessian || k == VALUE)
            EXPECT(attempt(mode, true) == ADCC_OK);
        expect_to_work(mode);
    }
}

/* ---- Tapes and patterns */

static void confuse_tapes(void) {
    struct { m_cube_tape tape; char after[sizeof tape]; } small, copy;
    const m_total_tape live = tape;
    DOING("a tape of another function");
    memset(&small, 0x5a, sizeof small);
    EXPECT(m_cube_augmented(&ctx, 2, NULL, &small.tape) == ADCC_OK);
    memcpy(&copy, &small, sizeof small);
    EXPECT(m_total_reverse(&ctx, (void *)&small, 1, NULL, NULL, NULL) == ADCC_BAD_TAPE);
    EXPECT(m_cube_reverse(&ctx, (void *)&tape, 1, &value) == ADCC_BAD_TAPE);
    EXPECT(m_total_tape_bytes((void *)&small) == 0 && m_squares_tape_bytes((void *)&tape) == 0);
    m_total_tape_free((void *)&small), m_cube_tape_free((void *)&tape), m_squares_tape_free((void *)&tape);
    EXPECT(!memcmp(&small, &copy, sizeof small) && !memcmp(&tape, &live, sizeof tape));
    value = 0;
    EXPECT(m_cube_reverse(&ctx, &small.tape, 1, &value) == ADCC_OK && value == 12);

    DOING("a tape freed twice");
    EXPECT(m_total_tape_bytes(&tape) > 0);
    m_total_tape_free(&tape), m_total_tape_free(&tape), m_total_tape_free(NULL);
    EXPECT(m_total_reverse(&ctx, &tape, 1, NULL, NULL, NULL) == ADCC_BAD_TAPE && m_total_tape_bytes(&tape) == 0);

    DOING("a tape that was never set");
    memset(&tape, 0xa5, sizeof tape);
    EXPECT(m_total_reverse(&ctx, &tape, 1, NULL, NULL, NULL) == ADCC_BAD_TAPE);
    m_total_tape_free(&tape);
    set_up(false);
    EXPECT(m_total_augmented(&ctx, NULL, &x.body, &x.rows, NULL, &tape) == ADCC_BAD_ARGUMENT && !tape.id && !tape.segments);

    DOING("another mode's pattern, and one freed twice");
    pointers[JACOBIAN] = &hessian;
    EXPECT(total_sparse_jacobian() == ADCC_BAD_ARGUMENT);
    m_total_pattern_free(&hessian), m_total_pattern_free(&hessian), m_total_pattern_free(NULL);
    EXPECT(total_sparse_hessian() == ADCC_BAD_ARGUMENT);
}

int main(void) {
    for (full = 0; full < 2; full++)
        for (placed = full; placed < 2; placed++) EACH(mode, modes) {
            DOING("%s, full: %d, placed: %d", mode->name, full, placed);
            expect_to_work(mode);
        }
    full = 1;
    EACH(mode, modes) {
        unsigned parameters = expect_to_work(mode);
        spoil_descriptors(mode, parameters);
        spoil_pointers(mode, parameters);

        DOING("%s, cancelled", mode->name);
        prepare(mode);
        m_context_cancel(&ctx);
        EXPECT(attempt(mode, true) == ADCC_CANCELLED);
        m_context_resume(&ctx);
        expect_to_work(mode);
    }
    confuse_tapes();

    DOING("an empty list, and no context");
    x.rows = (adcc_f64_1_list){NULL, 0};
    EXPECT(m_total_grad(NULL, &x.grid, &x.body, &x.rows, &value, NULL, NULL, &x.rows) == ADCC_OK && value == 97);
    EXPECT(m_total(NULL, NULL, &x.body, &x.rows, &value) == ADCC_BAD_ARGUMENT);
    m_context_use(NULL, memory, sizeof memory), m_context_stack(NULL, memory, sizeof memory);
    m_context_cancel(NULL), m_context_resume(NULL), m_context_free(NULL);

    m_squares_tape_free(&pair_tape), m_total_pattern_free(&jacobian);
    m_context_free(&ctx), m_context_free(&ctx);
    printf("%d\n", calls);
}
