"""Races adcc's value-and-gradient against Enzyme, JAX and PyTorch, each on one core. See docs/performance.md."""

import argparse
import ast
import contextlib
import inspect
import json
import os
import pickle
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import report
from lanes import load

HERE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("RACE_HOME", Path.home() / ".cache/adcc-race")).resolve()
PEER_PYTHON = HOME / "venv/bin/python"
SOURCES = {"adcc": "model.py", "enzyme": "enzyme.c", "jax": "peer_jax.py", "torch": "peer_torch.py"}
ROUNDS, LANE_SECONDS, TIMEOUT = 7, 3.0, 180
CORE = int(os.environ.get("RACE_CORE", max(os.sched_getaffinity(0))))
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")} | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "JAX_PLATFORMS": "cpu",
    "JAX_ENABLE_X64": "1",
    "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512",
    # malloc keeps what is freed, so that no lane pays page faults for its tape on every call.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 40),
    "MALLOC_ARENA_MAX": "1",
}


def last_line(text):
    lines = text.strip().splitlines() or ["no message"]
    return next((line for line in lines if "error:" in line), lines[-1])[:200]


class Lane(contextlib.AbstractContextManager):
    def __init__(self, name, folder, built):
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable if name == "adcc" else PEER_PYTHON, HERE / "lanes.py", name, folder, built],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=ENVIRONMENT,
        )

    def ask(self, request):
        with contextlib.suppress(BrokenPipeError, EOFError):
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            if not select.select([self.process.stdout], [], [], TIMEOUT)[0]:
                raise RuntimeError(f"no answer in {TIMEOUT} s")
            return pickle.load(self.process.stdout)
        status = self.process.wait()
        self.log.seek(0)
        raise RuntimeError(f"exit status {status}: {last_line(self.log.read())}")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.log.close()


def build(lane, source, built):
    """Build what `lane` compiles ahead of time; returns its record, with the seconds taken or the error."""
    command = {
        "adcc": [sys.executable, "-m", "adcc", "build", source, "-o", built / "libgrad.so", "--cpu", "native"],
        "enzyme": [PEER_PYTHON, HERE / "enzyme_cc.py", HOME / "llvm/bin/clang", source, built / "libenzyme.so"],
    }.get(lane)
    start = time.perf_counter()
    try:
        if command:
            subprocess.run(command, check=True, capture_output=True, text=True, env=ENVIRONMENT, timeout=TIMEOUT)
    except subprocess.CalledProcessError as failure:
        return {"error": f"build failed: {last_line(failure.stderr)}"}
    except subprocess.TimeoutExpired:
        return {"error": f"not built in {TIMEOUT} s"}
    return {"compile_s": time.perf_counter() - start}


def agree(ours, theirs, tolerance):
    return len(ours) == len(theirs) and all(
        np.shape(a) == np.shape(b) and np.abs(a - b).max() <= tolerance * np.abs(b).max()
        for a, b in zip(ours, theirs, strict=True)
    )


def race(folder, built, model, size, builds):
    """One case. Returns {lane: record}; a record has either the times or an error."""
    parameters = ast.parse(inspect.getsource(model.loss)).body[0].args.args
    names, tiny, args = [parameter.arg for parameter in parameters], model.example(), model.example(size)
    active = [
        index
        for index, parameter in enumerate(parameters)
        if "Const[" not in ast.unparse(parameter.annotation) and np.asarray(args[index]).dtype.kind == "f"
    ]
    tolerance = 1e-3 if any(np.asarray(arg).dtype == np.float32 for arg in args) else 1e-8
    records, answers, lanes, times = {name: dict(record) for name, record in builds.items()}, {}, {}, {}

    def for_each_lane(step):
        for name, record in records.items():
            try:
                if "error" not in record:
                    step(name, record)
            except RuntimeError as failure:
                records[name] = {"error": str(failure)}

    def start(name, record):
        lanes[name] = stack.enter_context(Lane(name, folder, built))
        if not agree(lanes[name].ask((names, tiny, active))[0][:2], [model.loss(*tiny)] * 2, tolerance):
            raise RuntimeError("value differs from CPython's on the tiny example")
        answers[name], record["memory_bytes"], compiling = lanes[name].ask((names, args, active))
        record["compile_s"] += compiling

    def compare(name, record):
        others = [other for other in answers if other != name]
        if not any(agree(answers[name], answers[other], tolerance) for other in others):
            raise RuntimeError(f"value or gradient agrees with no other lane ({', '.join(others) or 'none ran'})")

    def take_turn(name, record):
        for kind in ("gradient", "primal"):
            if sum(times.setdefault((name, kind), [])) < LANE_SECONDS:
                times[name, kind] += lanes[name].ask(kind)
            record[f"{kind}_ms"] = 1e3 * min(times[name, kind])

    with contextlib.ExitStack() as stack:
        for step in [start, compare] + [take_turn] * ROUNDS:
            for_each_lane(step)
    return records


def installed_peers():
    def has(package):
        found = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({package!r}))"
        return PEER_PYTHON.exists() and subprocess.run([PEER_PYTHON, "-c", found], check=False).returncode == 0

    enzyme = has("enzyme_ad") and (HOME / "llvm/bin/clang").exists()
    return [name for name, present in {"enzyme": enzyme, "jax": has("jax"), "torch": has("torch")}.items() if present]


def race_all(folders, peers):
    """Yields each case's name and records. A workload that none of the peers runs is left out."""
    for folder in folders:
        sources = {lane: folder / SOURCES[lane] for lane in ("adcc", *peers) if (folder / SOURCES[lane]).exists()}
        if len(sources) == 1:
            print(f"{folder.name}: no installed peer runs it", file=sys.stderr)
            continue
        model = load(sources["adcc"])
        with tempfile.TemporaryDirectory() as built:
            builds = {lane: build(lane, source, Path(built)) for lane, source in sources.items()}
            for size in model.SIZES:
                yield f"{folder.name}/{size}", race(folder, built, model, size, builds)


def show(case, records):
    times = (
        f"{lane} {record['gradient_ms']:.3g} ms" if "error" not in record else f"{lane} FAILED ({record['error']})"
        for lane, record in records.items()
    )
    print(f"{case:22}", ", ".join(times), flush=True)


def workloads(targets):
    for target in targets or [HERE / "workloads"]:
        path = Path(target) if Path(target).is_dir() else HERE / "workloads" / target
        found = sorted(path.glob("model.py")) or sorted(path.glob("*/model.py")) or sys.exit(f"no workload in {target}")
        yield from (file.resolve().parent for file in found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="FOLDER|NAME", help="a workload, or a folder of them")
    parser.add_argument("--runs", type=int, default=1, metavar="N", help="race N times, and report medians")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every measurement here, for report.py")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    folders, peers = list(workloads(options.targets)), installed_peers()
    if not peers:
        sys.exit(f"no peers in {HOME}: run benchmarks/setup")
    os.sched_setaffinity(0, {CORE})  # builds and lanes inherit this
    runs = []
    for number in range(options.runs):
        print(f"run {number + 1} of {options.runs}, against {', '.join(peers)}", flush=True)
        runs.append({})
        for case, records in race_all(folders, peers):
            runs[-1][case] = records
            show(case, records)
        if options.json:
            options.json.write_text(json.dumps({"machine": report.this_machine(), "runs": runs}, indent=1) + "\n")
    cases = report.cases_of(runs)
    print(f"\n{report.tables(cases)}")
    return 0 if cases and all(case.speedup("gradient_ms") for case in cases) else 1


if __name__ == "__main__":
    sys.exit(main())
