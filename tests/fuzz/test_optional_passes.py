"""Random programs meet every optimisation."""

import functools
import itertools

from backends import compiled
from nests import generate_nest, generate_parallel_nest
from programs import generate
from rollouts import generate_rollout
from steps import generate_steps

from adcc import pipeline
from adcc.ir.passes.schedule import OPTIONAL
from adcc.ir.printer import print_module
from adcc.ir.rewriter import Rewriter, map_functions


def test_every_optional_pass_changes_some_program(tmp_path, monkeypatch):
    """If a new pass fails this, teach a generator the kind of program that it improves."""
    idle, switched_on = set(OPTIONAL.values()), pipeline.switched_on

    def watched(step):
        @functools.wraps(step)
        def run(module):
            new = step(module)
            if step in idle and (text := print_module(new)) != print_module(module):
                copied = map_functions(module, lambda function: Rewriter().run(function))
                if text != print_module(copied):  # a mere copy folds too
                    idle.remove(step)
            return new

        return run

    monkeypatch.delenv("ADCC_VERIFY")
    monkeypatch.setattr(pipeline, "switched_on", lambda passes: map(watched, switched_on(passes)))
    programs = (
        make(seed)
        for seed, make in zip(range(120), itertools.cycle([generate_nest, generate, generate_steps, generate_rollout]))
    )
    for program in itertools.takewhile(lambda _: idle, itertools.chain([generate_parallel_nest(120)], programs)):
        compiled(program.load(tmp_path), *program.arguments)
    assert not sorted(step.__name__ for step in idle)
