/* Fits regression.py by gradient descent, and shows that the workspace does not grow with the number of calls.
 *
 *   adcc build regression.py
 *   cc run_regression.c -L. -lregression -lm -Wl,-rpath,'$ORIGIN' -o run_regression
 *   ./run_regression
 *
 * An argument sets the number of calls.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "regression.h"

enum { SAMPLES = 1000, FEATURES = 5 };

static float features[SAMPLES][FEATURES], targets[SAMPLES];
static adcc_f32_1 rows[SAMPLES];

/* Noisy points of the plane with the weights 1, 2, ... and the bias 0.5. */
static void make_samples(void) {
    for (int i = 0; i < SAMPLES; i++) {
        rows[i] = (adcc_f32_1){features[i], {FEATURES}};
        targets[i] = 0.5 + 0.1 * sin(i * i);
        for (int k = 0; k < FEATURES; k++) {
            features[i][k] = cos(i * (k + 1));
            targets[i] += (k + 1) * features[i][k];
        }
    }
}

int main(int argc, char **argv) {
    long calls = argc > 1 ? atol(argv[1]) : 100;
    make_samples();

    const float rate = 0.2f / SAMPLES;
    float w[FEATURES] = {0}, d_w[FEATURES], bias = 0, d_bias, loss;
    adcc_f32_1_list X = {rows, SAMPLES};
    adcc_f32_1 Y = {targets, {SAMPLES}};
    adcc_f32_2 weights = {w, {1, FEATURES}}, d_weights = {d_w, {1, FEATURES}};
    adcc_context ctx = {0};

    for (long call = 1; call <= calls; call++) {
        if (regression_loss_grad(&ctx, &X, &Y, &weights, bias, &loss, &d_weights, &d_bias) != ADCC_OK) {
            fprintf(stderr, "%s\n", ctx.message);
            regression_context_free(&ctx);
            return 1;
        }
        if (call == 1 || call == calls)
            printf("call %7ld  loss %12.6f  workspace %zu bytes\n", call, loss, (size_t)ctx.peak_bytes);
        for (int k = 0; k < FEATURES; k++) w[k] -= rate * d_w[k];
        bias -= rate * d_bias;
    }

    printf("weights");
    for (int k = 0; k < FEATURES; k++) printf(" %.6f", w[k]);
    printf("  bias %.6f\n", bias);
    regression_context_free(&ctx);
    return 0;
}
