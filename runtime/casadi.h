/* The part of the CasADi adapter that is the same for every model. codegen/casadi.py writes the rest.
 * It keeps no state: the values lie in CasADi's work vector, and each call has a context of its own. */

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef long long casadi_int;

typedef enum { CASADI_bool, CASADI_i32, CASADI_i64, CASADI_f32, CASADI_f64 } casadi_type;

/* An input or an output. CasADi holds it as doubles by columns, and `w + slot` holds it as `type` by rows. */
typedef struct {
    const char *name;
    const casadi_int *sparsity; /* the rows, the columns, and then 1 if it is dense; else it has no entries */
    casadi_type type;
    casadi_int slot;
    bool has_derivative;
    double otherwise; /* the value of an input that a call leaves out */
} casadi_port;

typedef struct {
    const char *place; /* of the def */
    casadi_int inputs, outputs, work;
    const casadi_port *ports; /* the inputs, then the outputs */
    adcc_status (*body)(adcc_context *, double *w);
    void (*context_free)(adcc_context *);
} casadi_function;

static casadi_int casadi_size(const casadi_port *port) {
    return port->sparsity[0] * port->sparsity[1] * port->sparsity[2];
}

static casadi_int casadi_row_major(const casadi_port *port, casadi_int k) {
    return k % port->sparsity[0] * port->sparsity[1] + k / port->sparsity[0];
}

/* Whether a double is an integer in [-limit, limit). */
static bool casadi_is_whole(double x, double limit) { return -limit <= x && x < limit && x == (double)(int64_t)x; }

/* These two fail where an integer or a bool would change. */
static bool casadi_put(casadi_type type, void *slot, casadi_int at, double x) {
    if (type == CASADI_f64) ((double *)slot)[at] = x;
    else if (type == CASADI_f32) ((float *)slot)[at] = (float)x;
    else if (type == CASADI_i64 && casadi_is_whole(x, 0x1p63)) ((int64_t *)slot)[at] = (int64_t)x;
    else if (type == CASADI_i32 && casadi_is_whole(x, 0x1p31)) ((int32_t *)slot)[at] = (int32_t)x;
    else if (type == CASADI_bool && (x == 0 || x == 1)) ((bool *)slot)[at] = x == 1;
    else return false;
    return true;
}

static bool casadi_get(casadi_type type, const void *slot, casadi_int at, double *x) {
    if (type == CASADI_f64) *x = ((const double *)slot)[at];
    else if (type == CASADI_f32) *x = ((const float *)slot)[at];
    else if (type == CASADI_i64) *x = (double)((const int64_t *)slot)[at];
    else if (type == CASADI_i32) *x = ((const int32_t *)slot)[at];
    else *x = ((const bool *)slot)[at];
    return type != CASADI_i64 || (*x < 0x1p63 && (int64_t)*x == ((const int64_t *)slot)[at]);
}

static inline bool casadi_any(const double *w, casadi_int count) {
    for (casadi_int k = 0; k < count; k++) {
        uint64_t bits; /* whatever the type is */
        memcpy(&bits, w + k, sizeof bits);
        if (bits) return true;
    }
    return false;
}

/* A NULL input is zero, and a NULL output is not wanted. CasADi has no channel for a message but stderr. */
static bool casadi_try(const casadi_function *f, const double **arg, double **res, double *w) {
    if (f->work) memset(w, 0, (size_t)f->work * sizeof *w);
    const casadi_port *port = f->ports;
    for (casadi_int i = 0; i < f->inputs; i++, port++)
        for (casadi_int k = 0; arg[i] && k < casadi_size(port); k++)
            if (!casadi_put(port->type, w + port->slot, casadi_row_major(port, k), arg[i][k])) {
                const char *wanted = port->type == CASADI_bool ? "0 or 1" : "an integer of its type";
                fprintf(stderr, "%s: %s is given %.17g, which is not %s\n", f->place, port->name, arg[i][k], wanted);
                return false;
            }

    adcc_context ctx = {0};
    adcc_status status = f->body(&ctx, w);
    if (status != ADCC_OK) fprintf(stderr, "%s\n", ctx.message);
    f->context_free(&ctx);
    if (status != ADCC_OK) return false;

    for (casadi_int i = 0; i < f->outputs; i++, port++)
        for (casadi_int k = 0; res[i] && k < casadi_size(port); k++)
            if (!casadi_get(port->type, w + port->slot, casadi_row_major(port, k), &res[i][k])) {
                fprintf(stderr, "%s: %s holds an integer that no double equals\n", f->place, port->name);
                return false;
            }
    return true;
}

static int casadi_call(const casadi_function *f, const double **arg, double **res, double *w) {
    if (casadi_try(f, arg, res, w)) return 0;
    for (casadi_int i = 0; i < f->outputs; i++) /* for a caller that ignores the status */
        for (casadi_int k = 0; res[i] && k < casadi_size(&f->ports[f->inputs + i]); k++) res[i][k] = NAN;
    return 1;
}

static const casadi_port casadi_no_port = {0};

static const casadi_port *casadi_input(const casadi_function *f, casadi_int i) {
    return 0 <= i && i < f->inputs ? &f->ports[i] : &casadi_no_port;
}

static const casadi_port *casadi_output(const casadi_function *f, casadi_int i) {
    return 0 <= i && i < f->outputs ? &f->ports[f->inputs + i] : &casadi_no_port;
}

/* The symbols that casadi.external looks up. */
#define CASADI_EXPORT(NAME, f)                                                                       \
    int NAME(const double **arg, double **res, casadi_int *iw, double *w, int memory) {              \
        (void)iw, (void)memory;                                                                      \
        return casadi_call(&f, arg, res, w);                                                         \
    }                                                                                                \
    int NAME##_work(casadi_int *arg, casadi_int *res, casadi_int *iw, casadi_int *w) {               \
        if (arg) *arg = f.inputs;                                                                    \
        if (res) *res = f.outputs;                                                                   \
        if (iw) *iw = 0;                                                                             \
        if (w) *w = f.work;                                                                          \
        return 0;                                                                                    \
    }                                                                                                \
    casadi_int NAME##_n_in(void) { return f.inputs; }                                                \
    casadi_int NAME##_n_out(void) { return f.outputs; }                                              \
    const char *NAME##_name_in(casadi_int i) { return casadi_input(&f, i)->name; }                   \
    const char *NAME##_name_out(casadi_int i) { return casadi_output(&f, i)->name; }                 \
    const casadi_int *NAME##_sparsity_in(casadi_int i) { return casadi_input(&f, i)->sparsity; }     \
    const casadi_int *NAME##_sparsity_out(casadi_int i) { return casadi_output(&f, i)->sparsity; }   \
    int NAME##_diff_in(casadi_int i) { return casadi_input(&f, i)->has_derivative; }                 \
    int NAME##_diff_out(casadi_int i) { return casadi_output(&f, i)->has_derivative; }               \
    double NAME##_default_in(casadi_int i) { return casadi_input(&f, i)->otherwise; }
