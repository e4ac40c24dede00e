/* Launches the kernel of square_kernel.py over an array, with one tape for each work item.
 *
 *   adcc build square_kernel.py
 *   cc run_square_kernel.c -L. -lsquare_kernel -Wl,-rpath,'$ORIGIN' -o run_square_kernel && ./run_square_kernel
 */
#include <stdio.h>

#include "square_kernel.h"

enum { ITEMS = 4 };

int main(void) {
    double values[ITEMS] = {1, 2, 3, 4}, shadow[ITEMS] = {1, 1, 1, 1};
    adcc_f64_1 A = {values, {ITEMS}}, d_A = {shadow, {ITEMS}};
    square_kernel_square_tape tapes[ITEMS]; /* plain data, so there is nothing to free */
    adcc_context ctx = {0};
    adcc_status status = ADCC_OK;

    for (int i = 0; i < ITEMS && status == ADCC_OK; i++)
        status = square_kernel_square_augmented(&ctx, i, &A, &tapes[i]);

    /* A now holds the squares. Each tape has the element that its item overwrote. */
    for (int i = ITEMS - 1; i >= 0 && status == ADCC_OK; i--)
        status = square_kernel_square_reverse(&ctx, &tapes[i], &d_A);

    if (status == ADCC_OK)
        for (int i = 0; i < ITEMS; i++) printf("square %4.1f  derivative %.1f\n", values[i], shadow[i]);
    else
        fprintf(stderr, "%s\n", ctx.message);
    square_kernel_context_free(&ctx);
    return status != ADCC_OK;
}
