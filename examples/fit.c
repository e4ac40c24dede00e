/* Fits the curve of model.py to noisy points, by gradient descent with momentum.
 *
 *   adcc build model.py
 *   cc fit.c -L. -lmodel -lm -Wl,-rpath,'$ORIGIN' -o fit && ./fit
 */
#include <math.h>
#include <stdio.h>

#include "model.h"

enum { POINTS = 200, STEPS = 400 };

int main(void) {
    double times[POINTS], measured[POINTS];
    for (int i = 0; i < POINTS; i++) {
        double noise = 0.02 * sin(i * i);
        times[i] = 0.025 * i;
        measured[i] = 2.0 * exp(-0.5 * times[i]) * cos(3.0 * times[i]) + noise;
    }

    double guess[3] = {1.0, 1.0, 2.5}, gradient[3], velocity[3] = {0};
    adcc_f64_1 p = {guess, {3}}, d_p = {gradient, {3}}, t = {times, {POINTS}}, y = {measured, {POINTS}};
    adcc_context ctx = {0};

    for (int step = 0; step <= STEPS; step++) {
        double loss;
        if (model_loss_grad(&ctx, &p, &t, &y, &loss, &d_p) != ADCC_OK) {
            fprintf(stderr, "%s\n", ctx.message);
            model_context_free(&ctx);
            return 1;
        }
        if (step % 100 == 0) printf("step %3d  loss %.6f\n", step, loss);
        for (int k = 0; k < 3; k++) {
            velocity[k] = 0.9 * velocity[k] - 0.1 * gradient[k];
            guess[k] += velocity[k];
        }
    }

    printf("amplitude %.4f  decay %.4f  frequency %.4f\n", guess[0], guess[1], guess[2]);
    model_context_free(&ctx);
    return 0;
}
