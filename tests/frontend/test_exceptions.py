"""`try`: against CPython, with the effects up to the failure, and with gradients in every mode."""

import math

import numpy as np
from checking import check
from running import assert_all_match_cpython, assert_refused, each

X = np.array([0.5, -1.25, 2.0, 0.75])
CASES = [(X, 2), (X, 0), (X, 7), (-X, 4), (X, -9)]


class Diverged(ArithmeticError):
    pass


def step(v):
    if v > 1.5:
        raise Diverged(f"{v} is too large")
    return v * v


def past_the_end(x, n):
    total = 0.0
    try:
        for i in range(n):
            total += x[0]
            x[i] *= total
    except IndexError:
        total = -total
    else:
        total *= 2
    return total


def from_a_callee(x, n):
    total, log = x[0], []
    for i in range(len(x)):
        try:
            log.append(x[i])
            total *= step(x[i]) + x[n]
            if total < 0:
                continue
        except (KeyError, Diverged):
            total += x[1]
        except LookupError:
            break
        finally:
            log.append(total)
        total += 1
    return total + sum(v * i for i, v in enumerate(log))


def returns_through_finally(x, n):
    try:
        return x[n] * (7 // n)
    except ZeroDivisionError:
        return x[1] ** 2
    finally:
        x[0] *= x[2]


def nested(x, n):
    y = x[0]
    try:
        try:
            y = y * x[1]
            y = y * x[n]
            assert n, "no steps"
            y = step(x[n]) * y
        except AssertionError:
            y = y * x[n + 5]
        except Diverged as error:
            y = np.sin(y)
            raise error
        finally:
            y = y * x[3]
    except (IndexError, Diverged):
        y = y + x[2]
    return y


def raised_again(x, n):
    try:
        return step(x[n])
    except Exception:
        x[0] = 1.0
        raise


def until_it_factorises(x, n):
    jitter = 0.0
    while True:
        try:
            factor = np.linalg.cholesky(np.outer(x, x) + (n - 2.5 + jitter) * np.eye(len(x)))
            break
        except np.linalg.LinAlgError:
            jitter = 2 * jitter + x[0] ** 2
    return np.log(factor[1, 1])


def bound_only_inside(x, n):
    try:
        y = x[: n % 5] + x[:2]
    except ValueError:
        x[0] = 0
    return y[0]


def always_fails_inside(x, n):
    try:
        y = {"a": x[0]}["b"]
    except KeyError:
        y = x[1] * n
    return y


def searches_inside(x, n):
    try:
        while x[n] > 0:
            n += 1
        for i in range(9):
            return x[n + i] * x[1]
    except IndexError:
        return x[0] * n


MODELS = (
    *(past_the_end, from_a_callee, returns_through_finally, nested, raised_again, until_it_factorises),
    *(bound_only_inside, always_fails_inside, searches_inside),
)


@each(*MODELS)
def test_values(f):
    assert_all_match_cpython(f, CASES)


@each(*MODELS)
def test_gradients(f):
    check(f, X, 2)
    check(f, X, 7)


def retried(x, n):
    last = None
    for attempt in range(n):
        try:
            return x[5 - attempt]
        except IndexError as error:
            last = error
    if last is not None:
        raise last
    return -x[0]


def kept_from_a_branch(x, n):
    errors = []
    if n > 0:
        try:
            x[n] += 1
        except IndexError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def chosen_at_run_time(x, n):
    error = ValueError("many") if n > 3 else IndexError("few") if n < 1 else None
    if error:
        raise error


@each(retried, kept_from_a_branch, chosen_at_run_time)
def test_an_exception_is_a_value(f):
    assert_all_match_cpython(f, [(np.arange(3.0), n) for n in (0, 2, 5)])


def test_waiting_for_an_error_of_floats_is_refused():
    def divides(x):
        try:
            return 1.0 / x
        except ZeroDivisionError:
            return 0.0

    def takes_a_logarithm(x):
        try:
            return math.log(x)
        except Exception:
            return 0.0

    assert_refused(divides, "waits for ZeroDivisionError", at="1.0 / x", hint="`if`", args=[1.0])
    assert_refused(takes_a_logarithm, "inf or NaN", at="math.log(x)", hint="`if`", args=[1.0])
