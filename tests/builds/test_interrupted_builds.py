"""Builds that are killed, run out of room, or meet another build. Each mishap is tried at every step."""

import fcntl
import functools
import itertools
import multiprocessing
import os
import runpy
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from mishaps import Child, at_step, files_limited_to, killed_at, mount_disk, out_of_room_at, own_mounts, stop

import adcc
from adcc import outputs
from adcc.cache import Cache, Entry
from adcc.codegen.linker import link_shared
from adcc.codegen.scratch import temporary_folder
from adcc.codegen.target import Target, optimise
from adcc.depfiles import depfile_bytes
from adcc.progress import listening
from adcc.runtime.loader import MANIFEST_MARKER

LIBRARY, KEY = Path("out/libm.so"), "a" * 64
FULL = "No space left on device"
HOST = """
#include "m.h"
int main(void) {
    m_f_tape tape;
    double slope = 0;
    return m_f_augmented(NULL, 1, NULL, &tape) || m_f_reverse(NULL, &tape, 1, &slope) ? 100 : slope;
}
"""
SCENARIOS = {}


def scenario(function):
    """It runs in a process that forks cheaply, and in a folder that holds the temporary folder and the cache too."""
    SCENARIOS[function.__name__] = function
    return function


def play(name, folder):
    os.chdir(folder)
    os.mkdir("tmp")
    os.environ.update(TMPDIR=f"{folder}/tmp", ADCC_CACHE_DIR=f"{folder}/cache")
    tempfile.tempdir = f"{folder}/tmp"
    return SCENARIOS[name]()


def contents(version):
    """Of a build whose depfile lies in another folder."""
    texts = dict.fromkeys([Path("out/m.h"), Path("out/m_bindings.py")], version)
    return {LIBRARY: MANIFEST_MARKER + version.encode(), **texts, Path("deps/m.d"): depfile_bytes(version, [Path("m")])}


def write(version):
    outputs.write_all(contents(version))


def files():
    """Anything but a file, such as a scratch folder, counts as None."""
    paths = [*Path().glob("out/*"), *Path().glob("deps/*"), *Path().glob("tmp/*")]
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


def reset(version):
    for folder in "out", "deps":
        shutil.rmtree(folder, ignore_errors=True)
    if version:
        write(version)
    return files()


def model(factor):
    Path("m.py").write_text(f"def f(x: float): return {factor} * x\n")
    return "m.py"


def square(x):
    return x * x


def every(mishap, work):
    """A child for each step of the work."""
    for step in itertools.count():
        child = Child(work, mishap(step))
        if not (child.was_killed or child.is_stopped):
            assert step and not isinstance(child.outcome, BaseException), child.outcome
            return
        yield child


@scenario
def killed_while_writing():
    new, old, mixed = reset("new"), reset("old"), 0
    for _ in every(killed_at, lambda: write("new")):
        found = {path: path.read_bytes() for path in new}
        assert all(found[path] in (old[path], new[path]) for path in new)
        assert found == new or found[LIBRARY] == old[LIBRARY]  # so Make builds again
        mixed += found not in (old, new)
        write("old")
        assert files() == old
    assert mixed


@scenario
def a_real_build_killed_between_its_renames():
    """Python and C get the old gradient or a refusal, whichever files are new."""

    def from_python():
        try:
            return runpy.run_path("out/m_bindings.py")["f"].grad(1.0)
        except ImportError as error:
            assert "different builds" in str(error)

    def from_c():
        command = ["cc", "host.c", "-Iout", LIBRARY, "-Wl,-rpath,out"]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            assert "undefined reference" in done.stderr
            return None
        return subprocess.run("./a.out").returncode

    Path("host.c").write_text(HOST)
    adcc.build(model(2), LIBRARY)
    build = functools.partial(adcc.build, model("x * x"), LIBRARY)  # its tape has another layout
    seen = [(from_python(), from_c()) for _ in every(lambda step: killed_at(step, {"replace"}), build)]
    assert seen == [(2, 2), (None, 2), (None, None)] and (from_python(), from_c()) == (3, 3)


@scenario
def killed_again_and_again():
    new = reset("new")
    left = [len(files()) - len(new) for _ in every(killed_at, lambda: write("new"))]
    assert max(left) == 2 and files() == new  # one for each folder


@scenario
def killed_while_linking():
    code = optimise("define void @m_f() { ret void }", Target.named(None)).object_code()
    left = 0
    for _ in every(killed_at, lambda: link_shared(code, "libm.so", "m")):
        left += len(os.listdir("tmp"))
        with temporary_folder():
            assert len(os.listdir("tmp")) == 1
    assert left and not os.listdir("tmp")


@scenario
def killed_while_caching():
    cache, old, new = Cache(), Entry(b"old", b""), Entry(b"new", b"notes")

    def store():
        with cache.turn(KEY):
            cache.write(KEY, new)

    cache.write(KEY, old)
    for _ in every(killed_at, store):
        assert cache.read(KEY) in (old, new)
        with cache.turn(KEY):
            cache.write(KEY, old)
        assert sorted(os.listdir(cache.folder)) == [f"{KEY}.so", "lock"]


@scenario
def interrupted_while_writing():
    def interrupt():
        stop()
        raise KeyboardInterrupt

    new, old = reset("new"), reset("old")
    for child in every(lambda step: at_step(step, interrupt), lambda: write("new")):
        assert isinstance(child.finish(), KeyboardInterrupt)
        assert files().items() >= old.items() or files().items() >= new.items()
        write("old")


@scenario
def out_of_room_while_writing():
    new = reset("new")
    for earlier in "old", None:
        old, named = reset(earlier), set()
        for child in every(out_of_room_at, lambda: write("new")):
            if error := child.finish():
                assert error.message.endswith(FULL) and "make room" in error.hint
                named.add(Path(error.message.removeprefix("cannot write to ").partition(":")[0]))
            assert files() == (old if error else new)  # a link that fails gives way to a copy
            reset(earlier)
        assert named == {*new, Path("out"), Path("deps")}


@scenario
def two_at_once():
    def second():
        with listening(stop):  # when it has to wait
            write("two")

    one, two = reset("one"), reset("two")
    waited = 0
    for first in every(lambda step: at_step(step, stop), lambda: write("one")):
        try:
            other = Child(second)
            waited += other.is_stopped
        finally:
            outcomes = first.finish(), other.finish()
        assert outcomes == (None, None) and files() in (one, two)
    assert waited


@scenario
def a_limit_on_the_size_of_files():
    built = adcc.build(model(2), LIBRARY)
    old, size = files(), built.library.stat().st_size
    model(3)
    for limit, words in [
        (0, "cannot write to the temporary folder"),
        (100, f"cannot write to the temporary folder {os.getcwd()}/tmp: File too large"),
        (size - 1, "cannot write its files: File size limit exceeded"),
        (built.bindings.stat().st_size - 1, f"cannot write to {built.bindings}: File too large"),
    ]:
        forget = functools.partial(setattr, tempfile, "tempdir", None)
        error = Child(lambda: adcc.build("m.py", LIBRARY), forget, files_limited_to(limit)).outcome
        assert words in error.message and "make room" in error.hint and files() == old


@scenario
def full_disks():
    def fill(folder, spare):
        filler = Path(folder, "filler")
        filler.unlink(missing_ok=True)
        filler.write_bytes(bytes(shutil.disk_usage(folder).free - spare))

    def refusal(work):
        with pytest.raises(adcc.UsageError, match=FULL) as failure:
            work()
        assert "make room" in failure.value.hint
        return failure.value.message

    def work():
        if not own_mounts():
            return "mounting is not allowed here"
        for folder in "out", "tmp", "cache":
            os.makedirs(folder, exist_ok=True)
            mount_disk(folder, 1024)
        size = adcc.build(model(2), LIBRARY).library.stat().st_size
        build = functools.partial(adcc.build, model(3), LIBRARY)
        for folder, spare, words in [
            ("out", size, "/out/"),
            ("tmp", 0, "temporary folder"),
            ("tmp", size, "its files"),
        ]:
            fill(folder, spare + 8192 * bool(spare))
            old = files()
            assert words in refusal(build) and files() == old and adcc.load(LIBRARY).f.grad(1.0) == 2
        fill("cache", 0)
        refusal(lambda: adcc.grad(square)(3.0))
        os.unlink("tmp/filler")
        assert adcc.grad(square)(3.0) == 6 and os.listdir(Cache().folder) == ["lock"]
        fill("out", 512 << 10)
        assert adcc.load(build().library).f.grad(1.0) == 3

    if isinstance(outcome := Child(work).outcome, BaseException):
        raise outcome
    return outcome


@pytest.fixture(scope="module")
def small_process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, small_process, tmp_path):
    if reason := small_process.submit(play, name, tmp_path).result():
        pytest.skip(reason)


def test_a_lock_that_is_never_released_does_not_hang_a_build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(outputs, "_PATIENCE", 2)
    new, _ = reset("new"), reset("old")
    fcntl.flock(held := os.open("out", os.O_RDONLY), fcntl.LOCK_EX)
    write("new")
    os.close(held)
    assert files() == new


def test_only_its_own_leftovers_are_removed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "out/.adcc-scratch-abcd1234", "out/.adcc-notes", "mine":
        os.makedirs(folder)
        Path(folder, "file").touch()
    os.symlink("../mine", "out/.adcc-scratch-linklink")
    write("new")
    assert sorted(path.name for path in Path("out").glob(".*")) == [".adcc-notes", ".adcc-scratch-linklink"]
    assert os.listdir("mine") == ["file"]
