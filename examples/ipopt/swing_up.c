/* Swings the pole of cartpole.py up with the least effort, by Ipopt with adcc's sparse Jacobian and Hessian.
 *
 *   adcc build cartpole.py
 *   cc swing_up.c -L. -lcartpole $(pkg-config --cflags --libs ipopt) -Wl,-rpath,'$ORIGIN' -o swing_up && ./swing_up
 */
#include <IpStdCInterface.h>
#include <math.h>
#include <stdio.h>

#include "cartpole.h"

enum { MOMENTS = 101, VARIABLES = 5 * MOMENTS, CONSTRAINTS = 4 * (MOMENTS - 1) };
#define PLAN(x) (&(adcc_f64_2){x, {MOMENTS, 5}})
#define DEFECTS(g) ((adcc_f64_2){g, {MOMENTS - 1, 4}})

static adcc_context ctx;
static adcc_pattern jacobian, hessian;

static Bool ok(adcc_status status) {
    if (status != ADCC_OK) fprintf(stderr, "%s\n", ctx.message);
    return status == ADCC_OK;
}

/* Ipopt wants the row of each entry, where CSR has the start of each row. */
static Bool list_entries(const adcc_pattern *pattern, int *rows, int *columns) {
    for (int row = 0; row < pattern->rows; row++)
        for (int k = pattern->row_starts[row]; k < pattern->row_starts[row + 1]; k++)
            rows[k] = row, columns[k] = pattern->column_indices[k];
    return true;
}

static Bool objective(int n, double *x, Bool new_x, double *f, void *user) {
    return ok(cartpole_effort(&ctx, PLAN(x), f));
}

static Bool gradient(int n, double *x, Bool new_x, double *d_x, void *user) {
    return ok(cartpole_effort_grad(&ctx, PLAN(x), NULL, PLAN(d_x)));
}

static Bool constraints(int n, double *x, Bool new_x, int m, double *g, void *user) {
    return ok(cartpole_defects(&ctx, PLAN(x), &DEFECTS(g)));
}

static Bool fill_jacobian(int n, double *x, Bool new_x, int m, int count, int *rows, int *columns, double *values,
                          void *user) {
    if (!values) return list_entries(&jacobian, rows, columns);
    return ok(cartpole_defects_sparse_jacobian(&ctx, PLAN(x), NULL, &jacobian, values));
}

static Bool fill_hessian(int n, double *x, Bool new_x, double weight, int m, double *multipliers, Bool new_multipliers,
                         int count, int *rows, int *columns, double *values, void *user) {
    if (!values) return list_entries(&hessian, rows, columns);
    cartpole_lagrangian_result seed = {weight, DEFECTS(multipliers)};
    if (!ok(cartpole_lagrangian_sparse_hessian(&ctx, PLAN(x), NULL, &seed, &hessian, values))) return false;
    /* Ipopt adds up an entry and its mirror image, so only one triangle may count. */
    for (int row = 0; row < n; row++)
        for (int k = hessian.row_starts[row]; k < hessian.row_starts[row + 1]; k++)
            if (hessian.column_indices[k] > row) values[k] = 0;
    return true;
}

int main(void) {
    /* From hanging at rest to upright at rest, one metre on. The first guess is a straight line. */
    static double x[VARIABLES], lower[VARIABLES], upper[VARIABLES], zeros[CONSTRAINTS];
    const double goal[5] = {1, M_PI}, limits[5] = {2, INFINITY, INFINITY, INFINITY, 12};
    for (int i = 0; i < VARIABLES; i++) {
        int moment = i / 5, column = i % 5;
        bool fixed = column < 4 && (moment == 0 || moment == MOMENTS - 1);
        x[i] = goal[column] * moment / (MOMENTS - 1);
        lower[i] = fixed ? x[i] : -limits[column];
        upper[i] = fixed ? x[i] : limits[column];
    }

    cartpole_lagrangian_result seed = {0, DEFECTS(zeros)}; /* a pattern does not depend on its values */
    if (!ok(cartpole_defects_sparse_jacobian_pattern(&ctx, PLAN(x), NULL, &jacobian)) ||
        !ok(cartpole_lagrangian_sparse_hessian_pattern(&ctx, PLAN(x), &seed, NULL, &hessian)))
        return 1;
    printf("Jacobian: %d entries in %d colours\n", (int)jacobian.nonzeros, (int)jacobian.colours);
    printf("Hessian: %d entries in %d colours\n", (int)hessian.nonzeros, (int)hessian.colours);

    IpoptProblem problem = CreateIpoptProblem(VARIABLES, lower, upper, CONSTRAINTS, zeros, zeros, jacobian.nonzeros,
                                              hessian.nonzeros, 0, objective, constraints, gradient, fill_jacobian,
                                              fill_hessian);
    AddIpoptStrOption(problem, "derivative_test", "first-order"); /* against finite differences; not needed to solve */
    double effort;
    int status = IpoptSolve(problem, x, NULL, &effort, NULL, NULL, NULL, NULL);
    for (int moment = 0; moment < MOMENTS; moment += 10)
        printf("moment %3d  position %6.3f  angle %6.3f  force %7.3f\n", moment, x[5 * moment], x[5 * moment + 1],
               x[5 * moment + 4]);
    printf("effort %.6f\n", effort);

    FreeIpoptProblem(problem);
    cartpole_defects_pattern_free(&jacobian);
    cartpole_lagrangian_pattern_free(&hessian);
    cartpole_context_free(&ctx);
    return status != Solve_Succeeded;
}
