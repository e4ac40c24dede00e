/* Passes structs and lists to nested_model.py. Everything that the library must not outlive is on the heap. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nested.h"

static adcc_context ctx;

#define CHECK(condition) \
    if (!(condition)) fprintf(stderr, "line %d: %s (%s)\n", __LINE__, #condition, ctx.message), exit(1)
#define REFUSED(call, status, text) CHECK((call) == status && strstr(ctx.message, text))

static adcc_f64_1 pair(double first, double second) {
    adcc_f64_1 made = {malloc(2 * sizeof(double)), {2}};
    made.data[0] = first, made.data[1] = second;
    return made;
}

static int holds(adcc_f64_1 array, double first, double second) {
    return array.shape[0] == 2 && array.data[0] == first && array.data[1] == second;
}

static adcc_f64_1_list two(adcc_f64_1 first, adcc_f64_1 second) {
    adcc_f64_1_list made = {malloc(2 * sizeof(adcc_f64_1)), 2};
    made.items[0] = first, made.items[1] = second;
    return made;
}

static void free_list(adcc_f64_1_list list) {
    for (int64_t i = 0; i < list.length; i++) free(list.items[i].data);
    free(list.items);
}

/* With g = 2, h = (1, 2), x = (3, 4), y = (5, 6) and w = (1, 10), run gives w . (g h x + g g h x y) + 2 offset. */
static void in_each_mode(void) {
    adcc_f64_1 h = pair(1, 2), w = pair(1, 10);
    adcc_f64_1_list xs = two(pair(3, 4), pair(5, 6)), d_xs = two(pair(9, 9), pair(9, 9));
    m_Network start = {.cell = {.gain = 2, .steps = 7, .h = h}, .readout = {.weights = w, .offset = 0.5}}, net = start;
    m_Network_grad d = {.cell = {.gain = 9, .h = pair(9, 9)}, .readout = {.weights = pair(9, 9)}};
    m_run_tape tape;
    double value;

    CHECK(m_run_grad(&ctx, &net, &xs, &value, &d, &d_xs) == ADCC_OK && value == 2147);
    CHECK(net.cell.steps == 9 && holds(net.cell.h, 60, 192) && holds(h, 1, 2));
    CHECK(d.cell.gain == 2063 && holds(d.cell.h, 66, 1040) && holds(d.readout.weights, 66, 208));
    CHECK(holds(d_xs.items[0], 22, 520) && holds(d_xs.items[1], 12, 320));

    /* The field's new array can be an argument of the next call. */
    CHECK(m_run(&ctx, &net, &xs, NULL) == ADCC_OK && holds(net.cell.h, 3600, 18432));
    net = start;
    CHECK(m_run(NULL, &net, &xs, NULL) == ADCC_NO_MEMORY);

    net = start;
    CHECK(m_run_augmented(&ctx, &net, &xs, &value, &tape) == ADCC_OK && value == 2147);
    free_list(xs);
    m_context_free(&ctx);

    /* The shadow of h is the seed of the final h, and the others accumulate. */
    d.cell.h.data[0] = 1, d.cell.h.data[1] = 0;
    CHECK(m_run_reverse(&ctx, &tape, 1, &d, &d_xs) == ADCC_OK);
    CHECK(d.cell.gain == 2 * 2063 + 60 && holds(d.cell.h, 66 + 60, 1040) && holds(d.readout.weights, 132, 416));
    CHECK(holds(d_xs.items[0], 44 + 20, 1040) && holds(d_xs.items[1], 24 + 12, 640));

    d_xs.length = 1;
    REFUSED(m_run_reverse(&ctx, &tape, 1, NULL, &d_xs), ADCC_BAD_SHAPE, "d_xs has length 1, but its argument has length 2");
    d_xs.length = 2, d_xs.items[1].shape[0] = 1;
    REFUSED(m_run_reverse(&ctx, &tape, 1, NULL, &d_xs), ADCC_BAD_SHAPE, "d_xs[1] has shape (1,)");
    free(d_xs.items[1].data);
    d_xs.items[1].data = NULL; /* not wanted */
    CHECK(m_run_reverse(NULL, &tape, 1, NULL, &d_xs) == ADCC_OK && holds(d_xs.items[0], 86, 1560));

    m_run_tape_free(&tape);
    free_list(d_xs);
    free(h.data), free(w.data), free(d.cell.h.data), free(d.readout.weights.data);
}

static void list_results(void) {
    adcc_f64_1 none = {NULL, {0}};
    adcc_f64_1_list xs = two(pair(1, 2), pair(3, 4)), kept = {NULL, 0}, mine = two(pair(0, 0), none);
    adcc_f64_1_list seed = two(none, pair(1, 10)), d_xs = two(pair(1, 1), pair(1, 1)), empty = {NULL, 0};

    CHECK(m_squares(&ctx, &xs, &kept) == ADCC_OK && kept.length == 2 && holds(kept.items[1], 9, 16));
    CHECK(m_squares(&ctx, &kept, &mine) == ADCC_OK && holds(mine.items[0], 1, 16) && holds(mine.items[1], 81, 256));
    mine.items[1] = none;
    REFUSED(m_squares(&ctx, &empty, &mine), ADCC_BAD_SHAPE, "result has length 2");
    CHECK(m_squares_vjp(&ctx, &xs, NULL, &seed, &d_xs) == ADCC_OK);
    CHECK(holds(d_xs.items[0], 1, 1) && holds(d_xs.items[1], 7, 81));

    size_t bytes = ctx.peak_bytes + 64;
    char *buffer = malloc(bytes);
    m_context_use(&ctx, buffer + -(uintptr_t)buffer % 64, ctx.peak_bytes);
    CHECK(m_squares_vjp(&ctx, &xs, NULL, &seed, &d_xs) == ADCC_OK && holds(d_xs.items[1], 13, 161));
    m_context_free(&ctx);
    free(buffer);
    free_list(xs), free_list(mine), free_list(seed), free_list(d_xs);
}

static void bad_lists(void) {
    double x[] = {1, 2, 3};
    adcc_f64_1 good = {x, {2}}, items[] = {{x, {2}}, {x, {3}}}, huge[9];
    m_Network net = {{2, 0, good}, {good, 0}};
    m_Cell cell = {2, 0, good};

    REFUSED(m_run(&ctx, &net, NULL, NULL), ADCC_BAD_ARGUMENT, "xs is NULL");
    REFUSED(m_run(&ctx, &net, &(adcc_f64_1_list){NULL, 1}, NULL), ADCC_BAD_ARGUMENT, "xs.items is NULL");
    REFUSED(m_run(&ctx, &net, &(adcc_f64_1_list){items, -1}, NULL), ADCC_BAD_SHAPE, "impossible length -1");
    REFUSED(m_run(&ctx, &net, &(adcc_f64_1_list){items, 2}, NULL), ADCC_BAD_SHAPE,
            "axis 0 of xs[1] has size 3, but n is 2 in net.readout.weights");
    items[1].data = NULL;
    REFUSED(m_run(&ctx, &net, &(adcc_f64_1_list){items, 2}, NULL), ADCC_BAD_ARGUMENT, "the data of xs[1] is NULL");
    CHECK(net.cell.steps == 0 && net.cell.h.data == x);
    for (int i = 0; i < 9; i++) huge[i] = (adcc_f64_1){x, {INT64_C(1) << 48}};
    CHECK(m_squares(&ctx, &(adcc_f64_1_list){huge, 9}, NULL) == ADCC_NO_MEMORY);
    huge[1].shape[0] = INT64_C(1) << 58;
    REFUSED(m_squares(&ctx, &(adcc_f64_1_list){huge, 9}, NULL), ADCC_BAD_SHAPE, "xs[1] has the impossible shape");
    REFUSED(m_grow(&ctx, &cell, &cell, NULL), ADCC_ALIASED, "a field of cell is assigned");
}

/* The arrays lie side by side in a shuffled order, and each in turn is made to reach into its neighbour. */
static void overlaps(void) {
    enum { N = 37 };
    double x[N + 1] = {0}, factors[N] = {0};
    adcc_f64_1 items[N], by = {x + N, {1}};
    adcc_f64_1_list xs = {items, N};
    adcc_f64_list numbers = {factors, N};

    for (int i = 0; i < N; i++) items[i] = (adcc_f64_1){x + i * 11 % N, {1}};
    CHECK(m_scale(&ctx, &xs, &numbers, &by) == ADCC_OK);
    for (int i = 0; i < N; i++) {
        items[i].shape[0] = 2;
        REFUSED(m_scale(&ctx, &xs, &numbers, &by), ADCC_ALIASED, "xs[i] is written");
        items[i].shape[0] = 1;
        REFUSED(m_scale(&ctx, &xs, &numbers, &items[i]), ADCC_ALIASED, "xs[i] is written");
        REFUSED(m_scale(&ctx, &xs, &numbers, &(adcc_f64_1){factors + i, {1}}), ADCC_ALIASED, "factors is written");
    }
}

int main(void) {
    in_each_mode();
    list_results();
    bad_lists();
    overlaps();
    m_context_free(&ctx);
    return 0;
}
