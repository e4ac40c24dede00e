"""The pool of threads, as a C host meets it."""

import platform
import shutil
import subprocess

import pytest

import adcc

MODEL = """
import numpy as np
import adcc
from adcc import f64, i64

def pairs(x: f64[:], picks: i64[:]) -> float:
    total = 0.0
    for i in adcc.prange(len(picks)):
        y = np.cumsum(x[: 1 + i % 97] * x[picks[i]])
        total += np.sin(y @ y)
    return total * total
"""
HOST = r"""
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include "model.h"

enum { N = 100, PICKS = 900 };
static double xs[N];
static int64_t picked[PICKS];
static adcc_f64_1 x = {xs, {N}};
static adcc_i64_1 picks = {picked, {PICKS}};
typedef struct { double value, gradient[N]; } outcome;
static outcome first;
static void *library;
#define CALL(name) ((__typeof__(&model_##name))dlsym(library, "model_" #name))

#ifdef COUNT_MALLOC
static _Atomic long mallocs;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
void *malloc(size_t n) { return mallocs++, __libc_malloc(n); }
void *calloc(size_t n, size_t m) { return mallocs++, __libc_calloc(n, m); }
#else
static const long mallocs;
#endif

static outcome combined(adcc_context *ctx) {
    outcome o;
    assert(CALL(pairs_grad)(ctx, &x, &picks, &o.value, &(adcc_f64_1){o.gradient, {N}}) == ADCC_OK);
    return o;
}

static outcome split(adcc_context *ctx, size_t *bytes) {
    outcome o = {0};
    model_pairs_tape tape;
    assert(CALL(pairs_augmented)(ctx, &x, &picks, &o.value, &tape) == ADCC_OK);
    assert(CALL(pairs_reverse)(ctx, &tape, 1.0, &(adcc_f64_1){o.gradient, {N}}) == ADCC_OK);
    *bytes = CALL(pairs_tape_bytes)(&tape);
    CALL(pairs_tape_free)(&tape);
    return o;
}

static bool same(outcome a, outcome b) { return memcmp(&a, &b, sizeof a) == 0; }

static bool near(outcome a, outcome b) {
    for (int k = 0; k < N; k++)
        if (!(fabs(a.gradient[k] - b.gradient[k]) <= 1e-9 * (1 + fabs(b.gradient[k])))) return false;
    return fabs(a.value - b.value) <= 1e-9 * fabs(b.value);
}

static void *repeat(void *unused) {
    adcc_context ctx = {.threads = 3};
    for (int k = 0; k < 3; k++) assert(same(combined(&ctx), first));
    CALL(context_free)(&ctx);
    return unused;
}

static int threads_alive(void) {
    int count = -2;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

static void unload(void) {
    dlclose(library);
    for (int k = 0; k < 5000 && threads_alive() > 1; k++) usleep(1000); /* a joined thread is listed a little longer */
    assert(threads_alive() == 1);
}

int main(int argc, char **argv) {
    for (int k = 0; k < N; k++) xs[k] = 0.2 * cos(k);
    for (int k = 0; k < PICKS; k++) picked[k] = k * k % N;
    assert((library = dlopen(argv[1], RTLD_NOW)));
    adcc_context one = {.threads = 1}, three = {.threads = 3};
    size_t tape_bytes;
    outcome serial = combined(&one);
    assert(threads_alive() == 1);
    first = combined(&three);
    assert(threads_alive() == 3 && near(first, serial));
    outcome halves = split(&three, &tape_bytes);
    assert(near(halves, serial));
    setenv("ADCC_NUM_THREADS", "3", 1);

    /* The earliest iteration's failure is the one reported. */
    for (int k = 450; k < PICKS; k++) picked[k] += 1000 * k;
    for (int k = 0; k < 3; k++) {
        assert(CALL(pairs)(&three, &x, &picks, NULL) == ADCC_OUT_OF_BOUNDS);
        assert(strstr(three.message, "model.py:9: index 450000 ") && !strcmp(three.exception, "IndexError"));
    }
    for (int k = 450; k < PICKS; k++) picked[k] -= 1000 * k;

    pthread_t callers[3];
    for (int k = 0; k < 3; k++) pthread_create(&callers[k], NULL, repeat, NULL);
    for (int k = 0; k < 3; k++) pthread_join(callers[k], NULL);

    if (argc == 2) {
        int status;
        if (fork() == 0) repeat(NULL), exit(threads_alive() != 3);
        assert(wait(&status) > 0 && status == 0);
    }

    size_t bytes = three.peak_bytes + tape_bytes;
    CALL(context_free)(&one), CALL(context_free)(&three);
    unload();

    /* A fresh pool, and a fixed buffer of the size that was measured. */
    assert((library = dlopen(argv[1], RTLD_NOW)));
    adcc_context fixed = {0};
    void *buffer = aligned_alloc(64, bytes);
    CALL(context_use)(&fixed, buffer, bytes);
    long before = mallocs;
    for (int k = 0; k < 3; k++) assert(same(combined(&fixed), first) && same(split(&fixed, &tape_bytes), halves));
    assert(mallocs == before && threads_alive() == 3);
    CALL(context_use)(&fixed, buffer, 16384);
    assert(CALL(pairs_grad)(&fixed, &x, &picks, NULL, &(adcc_f64_1){serial.gradient, {N}}) == ADCC_NO_MEMORY);
    assert(CALL(pairs)(NULL, &x, &picks, NULL) == ADCC_OK);
    free(buffer);
    unload();
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    (folder / "model.py").write_text(MODEL)
    (folder / "host.c").write_text(HOST)
    baseline = "x86-64-v2" if platform.machine() == "x86_64" else "generic"  # which valgrind can run
    adcc.build(folder / "model.py", folder / "libmodel.so", cpu=baseline)
    return folder


def run(folder, options, before=(), after=()):
    subprocess.run(["cc", "-g", *options, "host.c", "-o", "host", "-lm", "-ldl", "-pthread"], cwd=folder, check=True)
    done = subprocess.run([*before, "./host", "./libmodel.so", *after], cwd=folder, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()


def test_bits_failures_callers_fork_fixed_buffers_and_unloading(folder):
    run(folder, ["-DCOUNT_MALLOC"])


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_helgrind_finds_no_race(folder):
    run(folder, [], ["valgrind", "-q", "--tool=helgrind", "--fair-sched=yes", "--error-exitcode=9"], ["no fork"])


def test_a_library_without_prange_has_no_pool(tmp_path):
    (tmp_path / "model.py").write_text("def twice(x: float) -> float:\n    return 2 * x\n")
    assert b"pthread" not in adcc.build(tmp_path / "model.py", tmp_path / "libmodel.so").library.read_bytes()
