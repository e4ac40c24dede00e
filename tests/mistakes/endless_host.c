/* Cancels each function of endless_model.py while it runs: from another thread, and from a signal handler. */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "expect.h"
#include "model.h"

typedef adcc_status Function(adcc_context *, const adcc_f64_1 *, int64_t, double *);

static adcc_context ctx = {.threads = 2};
static double ones[2048];

static adcc_status gradient(adcc_context *c, const adcc_f64_1 *x, int64_t n, double *result) {
    return m_counted_grad(c, x, n, result, NULL);
}

static adcc_status first_half(adcc_context *c, const adcc_f64_1 *x, int64_t n, double *result) {
    m_counted_tape tape;
    adcc_status status = m_counted_augmented(c, x, n, result, &tape);
    EXPECT(!status == !!tape.id);
    m_counted_tape_free(&tape);
    return status;
}

/* With a finite n, most of them go on across several polls. */
static const struct { const char *name; Function *call; int64_t n; double value; } functions[] = {
    {"counted", m_counted, 3000003, 4500003}, {"gradient", gradient, 3000003, 4500003},
    {"first half", first_half, 3000003, 4500003}, {"chained", m_chained, 3000001, 0},
    {"waiting", m_waiting, 3000001, 3000001}, {"stepped", m_stepped, 1000, 2048},
    {"paths", m_paths, 1000, 2048}, {"paired", m_paired, 2000, 1000000},
    {"multiplied", m_multiplied, 1600, 1600}, {"branching", m_branching, 18, 1 << 18},
    {"shared", m_shared, 1000, 2048000},
};

static void on_alarm(int number) { (void)number, m_context_cancel(&ctx); }

static void *cancel_soon(void *unused) {
    usleep(20000);
    m_context_cancel(&ctx);
    return unused;
}

int main(void) {
    const adcc_f64_1 x = {ones, {COUNT(ones)}};
    double value;
    EACH(one, ones) *one = 1;
    signal(SIGALRM, on_alarm);
    EACH(f, functions) for (int by_signal = 0; by_signal < 2; by_signal++) {
        pthread_t thread;
        DOING("%s, by signal: %d", f->name, by_signal);
        if (by_signal)
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 20000}}, NULL);
        else
            pthread_create(&thread, NULL, cancel_soon, NULL);
        EXPECT(f->call(&ctx, &x, 1LL << 47, &value) == ADCC_CANCELLED);
        EXPECT(!strncmp(ctx.message, "endless_model.py:", 17) && strstr(ctx.message, "cancelled"));
        if (!by_signal) pthread_join(thread, NULL);
        EXPECT(f->call(&ctx, &x, 1, &value) == ADCC_CANCELLED);
        m_context_resume(&ctx);
        EXPECT(f->call(&ctx, &x, f->n, &value) == ADCC_OK && value == f->value);
    }
    m_context_free(&ctx);
}
