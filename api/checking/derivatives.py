"""Compares each mode's derivatives, by parameter and field, with finite differences."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from adcc.checking.arguments import described
from adcc.checking.cases import RESULT, Case, Outputs, Vector, sizes
from adcc.checking.modes import Modes, terms
from adcc.checking.reference import Reference, Survey
from adcc.checking.slopes import Claim, Surface
from adcc.checking.trees import leaves
from adcc.checking.verdicts import Outcome, Row, Verdict, worst
from adcc.progress import stage

_Key: TypeAlias = tuple[str, str, str]  # which derivative, the parameter or field, and the mode
_Claims: TypeAlias = dict[str, Callable[[], Claim]]

_FIRST, _SECOND = "derivative", "second derivative"
_TOLERANCES = {False: 1e-5, True: 1e-3}  # by whether float32 is in use
_NUDGE, _UNSEEN = 1e-3, 1e-12


@dataclass
class Derivatives:
    survey: Survey
    case: Case
    compiled: Any
    tolerance: float | None

    def rows(self) -> list[Row]:
        """What is not plainly right at the point is tried close by too, so that a kink hides no wrong rule."""
        found = self._verdicts(self.case.point, self.case.fields)
        if doubtful := {name for (_, name, _), verdict in found.items() if verdict.outcome is not Outcome.OK}:
            with suppress(_Unusable):
                for key, nearby in self._verdicts(self._nudged(), doubtful).items():
                    found[key] = self._reconsidered(found.get(key, nearby), nearby)
        rows: dict[tuple[str, str], Row] = {}
        for (order, name, mode), verdict in found.items():
            row = rows.setdefault((order, name), Row(f"{order} for {name}", len(self.case.fields[name]), {}))
            row.modes[mode] = verdict
        return list(rows.values())

    def _nudged(self) -> Vector:
        """Each float keeps its sign, and a zero turns positive."""
        point, random = self.case.point.copy(), np.random.default_rng(3)
        for indices in self.case.fields.values():
            signs = np.where(point[indices] == 0, 1, random.choice([-1, 1], len(indices)))
            point[indices] += _NUDGE * sizes(point[indices]) * signs * random.uniform(0.5, 1, len(indices))
        return self.case.representable(point)

    def _reconsidered(self, here: Verdict, nearby: Verdict) -> Verdict:
        if here.outcome is Outcome.UNKNOWN and nearby.outcome is Outcome.MISMATCH:
            return nearby._replace(reason=f"at arguments close by, {nearby.reason}")
        if here.outcome is Outcome.OK or nearby.outcome is not Outcome.OK:
            return here
        if here.outcome is Outcome.MISMATCH and not any(each.given for each in self.survey.rules):
            reason = f"{here.reason}; it agrees close by, so the arguments lie on a tie or the edge of a branch"
            return Verdict(Outcome.UNKNOWN, here.difference, reason)
        return here._replace(reason=f"{here.reason}; it agrees at arguments close by")

    def _verdicts(self, point: Vector, names: Collection[str]) -> dict[_Key, Verdict]:
        found = defaultdict[_Key, list[Verdict]](list)
        try:
            for order, surface, claims, remark in self._surfaces(point):
                made = dict[str, Claim]()
                for name in filter(names.__contains__, self.case.fields):
                    stage(f"checking {self.case.signature.name} ({order} for {name})")
                    for mode, make in claims.items():
                        try:
                            made[mode] = made.get(mode) or make()
                            verdict = surface.judge(self.case.fields[name], made[mode])
                        except Exception as error:
                            verdict = Verdict(Outcome.MISMATCH, None, f"it raises {described(error)}")
                        if verdict.outcome is Outcome.MISMATCH:
                            verdict = verdict._replace(reason=verdict.reason + remark)
                        found[order, name, mode].append(verdict)
        except _Unusable as problem:
            if point is not self.case.point:
                raise
            return {(_FIRST, name, "combined"): Verdict(Outcome.UNKNOWN, None, str(problem)) for name in names}
        return {key: worst(verdicts) for key, verdicts in found.items()}

    def _surfaces(self, point: Vector) -> Iterator[tuple[str, Surface, _Claims, str]]:
        """Each with what the modes claim of it, and what a message must say that it is."""
        reference, arguments = Reference(self.survey, self.case, point), self.case.arguments(point)
        try:
            result = self.case.call(self.compiled, arguments)
        except Exception as error:
            raise _Unusable(f"the function raises {described(error)}") from None
        if (outputs := reference.outputs) is None:
            raise _Unusable("the function fails under CPython in float64")
        of_result = [path for path, leaf, _ in leaves(self.case.signature.result, result, (RESULT,)) if leaf.active]
        # A field that is given an array of another shape can have no seed.
        first = self.case.outputs(None, self.case.arguments(point))
        written = [
            path
            for path, leaf, value in self.case.leaves(arguments)
            if leaf.active and (leaf.written or leaf.rebound) and path in first and first[path].shape == np.shape(value)
        ]
        got = self.case.outputs(result, arguments)
        if any(path not in outputs or outputs[path].shape != got[path].shape for path in (*of_result, *written)):
            raise _Unusable("the shapes of the values differ from CPython's")
        for paths, remark in ((of_result, "the result"), (written, "the written arguments")):
            weights = _weights({path: np.where(np.isfinite(got[path]), outputs[path], np.nan) for path in paths})
            if not any(weight.size for weight in weights.values()):
                continue
            if not any(weight.any() for weight in weights.values()):
                raise _Unusable(f"no float in {remark} is finite")
            is_plain = paths is of_result and self.case.signature.has_grad
            weights = {(RESULT,): np.ones(())} if is_plain else weights
            remark = "" if is_plain else f" (of a weighted sum of {remark})"
            modes = Modes(self.compiled, self.case, result, weights)
            yield _FIRST, self._first(point, reference, modes, weights), modes.claims(point), remark
            tangent = self._tangent(point)
            if not self.survey.held and (claims := modes.second_claims(point, tangent)):
                surface = self._second(point, modes, next(iter(claims)), tangent)
                yield _SECOND, surface, claims, " (of the slope in a random direction)"

    def _first(self, point: Vector, reference: Reference, modes: Modes, weights: Outputs) -> Surface:
        def weighted(moved: Vector) -> Vector | None:
            outputs = reference.outputs if moved is point else reference(moved)
            fits = outputs and all(path in outputs and outputs[path].shape == w.shape for path, w in weights.items())
            return terms(weights, outputs) if outputs and fits and _are_real(outputs, weights) else None

        return self._surface(point, weighted, np.finfo(float).eps, modes.gradient)

    def _second(self, point: Vector, modes: Modes, mode: str, tangent: Vector) -> Surface:
        """CPython has no gradient, so these are differences of the library's, which the first rows vouch for."""

        def slopes(moved: Vector) -> Vector | None:
            with suppress(Exception):
                return np.extract(tangent, modes.gradient(self.case.representable(moved)) * tangent)
            return None

        def product(moved: Vector) -> Vector:
            return modes.second_derivative(mode, moved, tangent)

        return self._surface(point, slopes, self._epsilon, product)

    def _tangent(self, point: Vector) -> Vector:
        tangent, random = np.zeros_like(point), np.random.default_rng(4)
        for indices in self.case.fields.values():
            tangent[indices] = sizes(point[indices]) * _random_weights(random, (len(indices),))
        return self.case.representable(tangent)

    @property
    def _epsilon(self) -> float:
        return 2.0**-23 if self.survey.is_narrow else 2.0**-52

    def _surface(
        self,
        point: Vector,
        weighted: Callable[[Vector], Vector | None],
        precision: Any,
        gradient: Callable[[Vector], Vector],
    ) -> Surface:
        gradients = []
        for each in (point, *self.case.jiggled(point)):
            with suppress(Exception):  # the claim of that mode reports it
                gradients.append(gradient(each))
        tolerance = _TOLERANCES[self.survey.is_narrow] if self.tolerance is None else self.tolerance
        gradients = gradients or [np.zeros_like(point)]
        # Rounding can swallow every step, as in log(1 + exp(-50)). But a rule can also invent a slope.
        unseen = _UNSEEN if any(each.given for each in self.survey.rules) else np.inf
        return Surface(self.case, point, weighted, float(precision), gradients, self._epsilon, tolerance, unseen)


class _Unusable(Exception):
    """Why no derivative can be checked at some point."""


def _are_real(outputs: Outputs, weights: Outputs) -> bool:
    """In Python, a power of a negative float is complex."""
    return all(outputs[path].dtype.kind in "biuf" for path in weights)


def _weights(outputs: Outputs) -> Outputs:
    """Random ones that keep a large output from hiding the others, and that float32 can hold."""
    random, weights = np.random.default_rng(5), {}
    for path, values in outputs.items():
        size = sizes(values.astype(float))
        size = np.clip(size, np.median(size) if size.size else 0, 1e30)
        weight = np.where(np.isfinite(values), _random_weights(random, values.shape) / size, 0)
        weights[path] = weight.astype(np.float32).astype(float)
    return weights


def _random_weights(random: np.random.Generator, shape: tuple[int, ...]) -> Vector:
    return np.asarray(random.uniform(0.5, 1, shape) * random.choice([-1, 1], shape))
