/* NEVER EDIT. A C99 host as written for adcc 0.1, which must compile and pass with the header of every later release.
 * Every expected number is a closed form, and exact in floating point. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "grad.h"

#define JOINED(a, b) a##b
#define NAMED(line) JOINED(fixed_at_line_, line)
#define FIXED(condition) typedef char NAMED(__LINE__)[(condition) ? 1 : -1]
#define MEMBER(type, name, at, bytes) FIXED(offsetof(type, name) == (at) && sizeof(((type *)0)->name) == (bytes))

FIXED(sizeof(adcc_status) == 4);
FIXED(ADCC_OK == 0 && ADCC_BAD_SHAPE == 1 && ADCC_OUT_OF_BOUNDS == 2 && ADCC_ALIASED == 3 && ADCC_NO_MEMORY == 4);
FIXED(ADCC_BAD_TAPE == 5 && ADCC_RAISED == 6 && ADCC_UNSUPPORTED_CPU == 7 && ADCC_BAD_ARGUMENT == 8);
FIXED(ADCC_PATTERN_CHANGED == 9 && ADCC_NOT_FINITE == 10 && ADCC_CANCELLED == 11);

FIXED(sizeof(adcc_context) == 768);
MEMBER(adcc_context, peak_bytes, 0, 8);
MEMBER(adcc_context, exception, 8, 8);
MEMBER(adcc_context, message, 16, 512);
MEMBER(adcc_context, threads, 760, 8);

FIXED(sizeof(adcc_pattern) == 144);
MEMBER(adcc_pattern, rows, 0, 8);
MEMBER(adcc_pattern, columns, 8, 8);
MEMBER(adcc_pattern, nonzeros, 16, 8);
MEMBER(adcc_pattern, row_starts, 24, 8);
MEMBER(adcc_pattern, column_indices, 32, 8);
MEMBER(adcc_pattern, colours, 40, 8);
MEMBER(adcc_pattern, exact, 48, 1);

FIXED(sizeof(adcc_f64_1) == 16 && sizeof(adcc_i64_1) == 16 && sizeof(adcc_f64_2) == 24 && sizeof(adcc_f32_2) == 24);
MEMBER(adcc_f64_1, data, 0, 8);
MEMBER(adcc_f64_1, shape, 8, 8);
MEMBER(adcc_f32_2, data, 0, 8);
MEMBER(adcc_f32_2, shape, 8, 16);

FIXED(sizeof(adcc_f64_list) == 16 && sizeof(model_Layer_list) == 16 && sizeof(model_Layer_grad_list) == 16);
MEMBER(adcc_f64_list, items, 0, 8);
MEMBER(adcc_f64_list, length, 8, 8);
MEMBER(model_Layer_list, items, 0, 8);
MEMBER(model_Layer_list, length, 8, 8);

FIXED(sizeof(model_Layer) == 32 && sizeof(model_Layer_grad) == 24);
MEMBER(model_Layer, W, 0, 16);
MEMBER(model_Layer, gain, 16, 8);
MEMBER(model_Layer, repeats, 24, 8);
MEMBER(model_Layer_grad, W, 0, 16);
MEMBER(model_Layer_grad, gain, 16, 8);

FIXED(sizeof(model_Pair) == 16 && sizeof(model_Pair_grad) == 8 && sizeof(model_stack_extra) == 16);
MEMBER(model_Pair, first, 0, 8);
MEMBER(model_Pair, new_, 8, 8);
MEMBER(model_stack_extra, _0, 0, 8);
MEMBER(model_stack_extra, _1, 8, 8);

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OK(call) CHECK((call) == ADCC_OK)

static adcc_context ctx = {0};
static double w_data[] = {1, 2}, y_data[] = {3, 4};
static const adcc_f64_1 w = {w_data, {2}}, y = {y_data, {2}};

static void fail(int line, const char *condition) {
    fprintf(stderr, "host.c:%d: %s\n%s\n", line, condition, ctx.message);
    exit(1);
}

static bool is(const double *pair, double first, double second) { return pair[0] == first && pair[1] == second; }

static void reverse_mode(void) {
    double value, g[2] = {7, 7};
    adcc_f64_1 d_w = {g, {2}};
    model_loss_tape tape, moved;

    OK(model_loss(NULL, &w, &y, 2, &value));
    CHECK(value == 70);
    OK(model_loss_grad(&ctx, &w, &y, 1, &value, &d_w));
    CHECK(value == 35 && is(g, 9, 48));
    OK(model_loss_vjp(&ctx, &w, &y, 1, NULL, 2, &d_w));
    CHECK(is(g, 27, 144));
    OK(model_loss_grad(&ctx, &w, &y, 1, NULL, NULL));

    OK(model_loss_augmented(&ctx, &w, &y, 1, &value, &tape));
    memcpy(&moved, &tape, sizeof tape);
    OK(model_loss_reverse(&ctx, &moved, -1, &d_w));
    OK(model_loss_reverse(NULL, &moved, -1, &d_w));
    CHECK(value == 35 && is(g, 9, 48));
    model_loss_tape_free(&moved);
    model_loss_tape_free(&moved);
    CHECK(model_loss_tape_bytes(&moved) == 0 && model_loss_reverse(&ctx, &moved, 1, &d_w) == ADCC_BAD_TAPE);

    ctx.threads = 2;
    OK(model_marks_grad(&ctx, 2, 3, &value, g));
    CHECK(value == 35 && g[0] == 33);
    ctx.threads = 1;
}

static void array_results(void) {
    double out[2], g[2] = {0}, matrix[4];
    adcc_f64_1 result = {out, {2}}, kept = {NULL, {0}}, d_x = {g, {2}};
    adcc_f64_2 jacobian = {matrix, {2, 2}};

    OK(model_squares(&ctx, &w, &kept));
    CHECK(kept.shape[0] == 2 && is(kept.data, 1, 4));
    OK(model_squares_vjp(&ctx, &kept, &result, &y, &d_x));
    CHECK(is(out, 1, 16) && is(g, 6, 32));
    OK(model_squares_jacobian(&ctx, &w, NULL, &jacobian));
    CHECK(is(matrix, 2, 0) && is(matrix + 2, 0, 4));
}

static void written_arguments(void) {
    double s[] = {2, 3}, d_s[] = {1, 0}, d_k = 0, t_s[2], h = 3, d_h = 1;
    adcc_f64_1 state = {s, {2}}, d_state = {d_s, {2}}, t_final = {t_s, {2}};
    model_step_tape tapes[1];
    model_Cell cell = {{&h, {1}}};
    model_Cell_grad d_cell = {{&d_h, {1}}};

    OK(model_step_augmented(&ctx, &state, 5, &tapes[0]));
    OK(model_step_reverse(&ctx, &tapes[0], &d_state, &d_k));
    CHECK(is(s, 30, 3) && is(d_s, 15, 10) && d_k == 6);
    model_step_tape_free(&tapes[0]);
    OK(model_step_jvp(&ctx, &state, 1, NULL, 1, &t_final));
    CHECK(is(s, 90, 3) && is(t_s, 90, 0));
    CHECK(model_step_vjp(&ctx, &state, 1, &state, NULL) == ADCC_ALIASED);

    OK(model_advance_vjp(&ctx, &cell, &d_cell));
    CHECK(h == 3 && cell.h.data[0] == 6 && d_h == 2);
}

static void structs_and_lists(void) {
    double offset = 1, d_offset = 0, d_W[2] = {0};
    model_Layer layer = {{y_data, {2}}, 2, 5};
    model_Layer_grad d_layer = {{d_W, {2}}, 0};
    const model_Layer_list layers = {&layer, 1};
    model_Layer_grad_list d_layers = {&d_layer, 1};
    adcc_f64_list offsets = {&offset, 1}, d_offsets = {&d_offset, 1};
    const model_stack_extra extra = {0.5, 7};
    const model_Pair_grad seed = {2};
    model_Pair pair;

    OK(model_stack_vjp(&ctx, &layers, &offsets, &extra, &pair, &seed, &d_layers, &d_offsets));
    CHECK(pair.first == 31.5 && pair.new_ == 8 && is(d_W, 20, 0) && d_layer.gain == 30 && d_offset == 2);
}

static void modes_on_request(void) {
    double value, tangent, product[2], values[2];
    adcc_f64_1 d_w = {product, {2}}, shorter = {w_data, {1}};
    adcc_f64_2 hessian = {NULL, {0, 0}};
    const bool wanted[] = {true};
    adcc_pattern p;

    OK(model_loss_jvp(&ctx, &w, &y, 1, &value, &w, &tangent));
    OK(model_loss_hvp(&ctx, &w, &y, 1, NULL, 2, &w, &d_w));
    CHECK(value == 35 && tangent == 105 && is(product, 36, 192));
    OK(model_loss_hessian(&ctx, &w, &y, 1, NULL, 1, &hessian));
    CHECK(hessian.shape[1] == 2 && is(hessian.data, 18, 0) && is(hessian.data + 2, 0, 48));

    OK(model_loss_sparse_hessian_pattern(&ctx, &w, &y, 1, 2, wanted, &p));
    CHECK(p.nonzeros == 2);
    OK(model_loss_sparse_hessian(&ctx, &w, &y, 1, &value, 2, &p, values));
    CHECK(is(values, 36, 96));
    model_loss_pattern_free(&p);

    OK(model_squares_sparse_jacobian_pattern(&ctx, &w, NULL, &p));
    CHECK(p.rows == 2 && p.columns == 2 && p.nonzeros == 2 && p.colours == 1 && !p.exact);
    CHECK(p.row_starts[1] == 1 && p.row_starts[2] == 2 && p.column_indices[0] == 0 && p.column_indices[1] == 1);
    p.exact = true;
    OK(model_squares_sparse_jacobian(&ctx, &w, NULL, &p, values));
    CHECK(is(values, 2, 4) && model_squares_sparse_jacobian(&ctx, &shorter, NULL, &p, values) == ADCC_PATTERN_CHANGED);
    model_squares_pattern_free(&p);
}

static void other_types_and_failures(void) {
    adcc_status (*pick)(adcc_context *, const adcc_f32_2 *, const adcc_i64_1 *, int32_t, bool, float *, float,
                        adcc_f32_2 *) = model_pick_vjp;
    float cells[] = {1, 2, 3, 4}, d_cells[4] = {0}, value;
    int64_t row = 1;
    adcc_f32_2 table = {cells, {2, 2}}, d_table = {d_cells, {2, 2}};
    adcc_i64_1 rows = {&row, {1}};
    adcc_f64_1 shorter = {y_data, {1}};

    CHECK(model_pick(&ctx, &table, &rows, 2, false, &value) == ADCC_OUT_OF_BOUNDS);
    CHECK(!strcmp(ctx.exception, "IndexError") && strstr(ctx.message, "model.py:35: ") == ctx.message);
    CHECK(model_pick(&ctx, &table, &rows, -1, false, &value) == ADCC_RAISED && !strcmp(ctx.exception, "KeyError"));
    CHECK(model_loss(&ctx, &w, &shorter, 1, NULL) == ADCC_BAD_SHAPE);
    CHECK(model_loss(&ctx, NULL, &y, 1, NULL) == ADCC_BAD_ARGUMENT);
    OK(pick(&ctx, &table, &rows, 0, true, &value, 2, &d_table));
    CHECK(value == -3 && d_cells[2] == -2 && !ctx.exception && !ctx.message[0]);
}

static void a_fixed_buffer(void) {
    adcc_f64_1 kept = {NULL, {0}};
    char *memory = malloc(ctx.peak_bytes + 64), *buffer = memory + (-(uintptr_t)memory & 63);

    model_context_use(&ctx, buffer, ctx.peak_bytes);
    OK(model_squares(&ctx, &w, &kept));
    CHECK(is(kept.data, 1, 4) && (uintptr_t)kept.data - (uintptr_t)buffer < ctx.peak_bytes);
    model_context_free(&ctx);
    free(memory);
    kept.data = NULL;
    CHECK(model_squares(NULL, &w, &kept) == ADCC_NO_MEMORY);
}

static void control(void) {
    model_context_stack(&ctx, NULL, 0);
    model_context_cancel(&ctx);
    CHECK(model_loss(&ctx, &w, &y, 1, NULL) == ADCC_CANCELLED);
    model_context_resume(&ctx);
    OK(model_loss(&ctx, &w, &y, 1, NULL));
}

int main(void) {
    CHECK(!strcmp(model_build_id(), ADCC_model_BUILD_ID));
    control();
    reverse_mode();
    array_results();
    written_arguments();
    structs_and_lists();
    modes_on_request();
    other_types_and_failures();
    a_fixed_buffer();
    puts("done");
    return 0;
}
