/* What test_bindings.py calls in place of compiled code. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define ADCC_LINKS_TO(name) /* the bindings look up the plain names */
#include "grad.h"
#include "manifest.h"

#define EACH(a) for (int64_t i = 0; i < (a)->shape[0]; i++)
#define TAPE(f) \
    void m_##f##_tape_free(m_##f##_tape *t) { freed_tapes += t->id != 0, t->id = 0; } \
    size_t m_##f##_tape_bytes(const m_##f##_tape *t) { return 64; }

int freed_tapes, freed_contexts;
void m_context_free(adcc_context *ctx) { free(ctx->internal[0]), freed_contexts++; }
const char *m_build_id(void) { return BUILD_ID; }

static adcc_status fail(adcc_context *ctx, const char *exception) {
    ctx->exception = exception;
    strcpy(ctx->message, "model.py:7: no good \xc3");
    return ADCC_RAISED;
}

/* dot(x, y, a) = FACTOR * a * (x @ y); y is a constant float32 array that the tape points into. */
adcc_status m_dot(adcc_context *ctx, const adcc_f64_1 *x, const adcc_f32_1 *y, double a, double *result) {
    if (x->shape[0] != y->shape[0]) return fail(ctx, "ValueError");
    *result = 0;
    EACH(x) *result += FACTOR * a * x->data[i] * y->data[i];
    return ADCC_OK;
}
adcc_status m_dot_augmented(adcc_context *ctx, const adcc_f64_1 *x, const adcc_f32_1 *y, double a, double *result,
                            m_dot_tape *tape) {
    adcc_status status = m_dot(ctx, x, y, a, result);
    tape->id = 1, tape->y = y->data, tape->a = a, tape->slope = *result / a;
    return status;
}
adcc_status m_dot_reverse(adcc_context *ctx, const m_dot_tape *tape, double seed, adcc_f64_1 *d_x, double *d_a) {
    if (d_x) EACH(d_x) d_x->data[i] += FACTOR * seed * tape->a * tape->y[i];
    if (d_a) *d_a += seed * tape->slope;
    return ADCC_OK;
}
adcc_status m_dot_vjp(adcc_context *ctx, const adcc_f64_1 *x, const adcc_f32_1 *y, double a, double *result,
                      double seed, adcc_f64_1 *d_x, double *d_a) {
    m_dot_tape tape;
    return m_dot_augmented(ctx, x, y, a, result, &tape) ?: m_dot_reverse(ctx, &tape, seed, d_x, d_a);
}
adcc_status m_dot_grad(adcc_context *ctx, const adcc_f64_1 *x, const adcc_f32_1 *y, double a, double *result,
                       adcc_f64_1 *d_x, double *d_a) {
    if (d_x) EACH(d_x) d_x->data[i] = 0;
    if (d_a) *d_a = 0;
    return m_dot_vjp(ctx, x, y, a, result, 1, d_x, d_a);
}
TAPE(dot)

/* sum(out, x): out += x */
adcc_status m_sum(adcc_context *ctx, const adcc_f64_1 *out, const adcc_f64_1 *x) {
    EACH(out) out->data[i] += x->data[i];
    return ADCC_OK;
}
adcc_status m_sum_augmented(adcc_context *ctx, const adcc_f64_1 *out, const adcc_f64_1 *x, m_sum_tape *tape) {
    return m_sum(ctx, out, x);
}
adcc_status m_sum_reverse(adcc_context *ctx, const m_sum_tape *tape, adcc_f64_1 *d_out, adcc_f64_1 *d_x) {
    return d_out && d_x ? m_sum(ctx, d_x, d_out) : ADCC_OK;
}
adcc_status m_sum_vjp(adcc_context *ctx, const adcc_f64_1 *out, const adcc_f64_1 *x, adcc_f64_1 *d_out,
                      adcc_f64_1 *d_x) {
    return m_sum(ctx, out, x) ?: m_sum_reverse(ctx, NULL, d_out, d_x);
}
TAPE(sum)

/* echo(p, seed, self) = p, which is (int32, (array, float32)); with `self`, it raises exception number `seed`. */
adcc_status m_echo(adcc_context *ctx, const m_echo_p *p, int64_t seed_, bool self, m_echo_result *result) {
    static const char *names[] = {"IndexError", "UnicodeDecodeError", "test_bindings.Plain:KeyError",
                                  "test_bindings.Fussy:Exception", "absent.Outer.Gone:ValueError"};
    if (self) return fail(ctx, names[seed_]);
    memcpy(result, p, sizeof *p);
    size_t bytes = p->_1._0.shape[0] * sizeof(double);
    result->_1._0.data = ctx->internal[0] = memcpy(realloc(ctx->internal[0], bytes + 1), p->_1._0.data, bytes);
    return ADCC_OK;
}
adcc_status m_echo_augmented(adcc_context *ctx, const m_echo_p *p, int64_t seed_, bool self, m_echo_result *result,
                             m_echo_tape *tape) {
    return m_echo(ctx, p, seed_, self, result);
}
adcc_status m_echo_reverse(adcc_context *ctx, const m_echo_tape *tape, const m_echo_result *seed, m_echo_p *d_p) {
    if (seed && seed->_1._0.data) m_sum(ctx, &d_p->_1._0, &seed->_1._0);
    if (seed) d_p->_1._1 += seed->_1._1;
    return ADCC_OK;
}
adcc_status m_echo_vjp(adcc_context *ctx, const m_echo_p *p, int64_t seed_, bool self, m_echo_result *result,
                       const m_echo_result *seed, m_echo_p *d_p) {
    return m_echo(ctx, p, seed_, self, result) ?: m_echo_reverse(ctx, NULL, seed, d_p);
}
TAPE(echo)
