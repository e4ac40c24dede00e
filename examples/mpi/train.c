/* Fits logistic.py by gradient descent. Each MPI rank holds a shard of the samples, and the gradients are summed.
 *
 *   adcc build logistic.py
 *   mpicc train.c -L. -llogistic -lm -Wl,-rpath,'$ORIGIN' -o train
 *   mpirun --oversubscribe -n 3 ./train
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "logistic.h"

enum { SAMPLES = 10000, FEATURES = 4, MOST_STEPS = 1000 };

typedef struct { adcc_f64_2 X; adcc_f64_1 y; } Shard;

/* A sample depends on its number alone, so the data are the same however they are divided. */
static Shard make_shard(int rank, int ranks) {
    const double truth[FEATURES] = {1.0, -2.0, 0.5, 0.0};
    int first = SAMPLES * rank / ranks, n = SAMPLES * (rank + 1) / ranks - first;
    double *X = malloc(n * FEATURES * sizeof *X), *y = malloc(n * sizeof *y);
    for (int i = 0; i < n; i++) {
        double k = first + i, score = 0;
        for (int j = 0; j < FEATURES; j++) {
            X[i * FEATURES + j] = sin(k * sqrt(j + 1.5));
            score += truth[j] * X[i * FEATURES + j];
        }
        y[i] = fmod(k * M_PI, 1) < 1 / (1 + exp(-score)) ? 1 : -1;
    }
    return (Shard){{X, {n, FEATURES}}, {y, {n}}};
}

/* Takes w from zero to the optimum, with the ranks of `world`. Tells whether it got there. */
static bool fit(MPI_Comm world, double w[FEATURES]) {
    int rank, ranks;
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &ranks);
    Shard shard = make_shard(rank, ranks);
    adcc_context ctx = {0};
    double sums[FEATURES + 1], *loss = &sums[FEATURES], slope = INFINITY; /* one message has the gradient and the loss */
    adcc_f64_1 weights = {w, {FEATURES}}, gradient = {sums, {FEATURES}};

    int step = 0;
    for (; step < MOST_STEPS && slope > 1e-9; step++) {
        if (logistic_loss_grad(&ctx, &weights, &shard.X, &shard.y, loss, &gradient) != ADCC_OK) {
            fprintf(stderr, "rank %d: %s\n", rank, ctx.message);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
        MPI_Allreduce(MPI_IN_PLACE, sums, FEATURES + 1, MPI_DOUBLE, MPI_SUM, world);
        slope = 0;
        for (int j = 0; j < FEATURES; j++) {
            w[j] -= 8 * sums[j] / SAMPLES;
            slope = hypot(slope, sums[j] / SAMPLES);
        }
    }
    if (rank == 0)
        printf("ranks %d  steps %d  loss %.9f  w %.9f %.9f %.9f %.9f\n", ranks, step, *loss / SAMPLES, w[0], w[1], w[2], w[3]);

    logistic_context_free(&ctx);
    free(shard.X.data);
    free(shard.y.data);
    return slope <= 1e-9;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    double together[FEATURES] = {0}, alone[FEATURES] = {0};
    bool good = fit(MPI_COMM_WORLD, together);
    if (rank == 0) {
        good &= fit(MPI_COMM_SELF, alone);
        for (int j = 0; j < FEATURES; j++) good &= fabs(together[j] - alone[j]) < 1e-12;
    }
    MPI_Finalize();
    return !good;
}
