"""What was written for a release, or built with it, still works. If a test fails, mend adcc and not the release."""

import hashlib
import inspect
import platform
import runpy
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner
from handmade import STRICT, run
from release_0_1 import caller, package

import adcc
from adcc.cli.main import main
from adcc.runtime.loader import MANIFEST_FORMAT, MANIFEST_MARKER

RELEASE = Path(__file__).with_name("release_0_1")
SHARING = """
#include "stored.h"
#include "grad.h"
int main(void) {
    double x[] = {1, 2}, value, slope;
    adcc_f64_1 start = {x, {2}}, a = {0}, b = {0}, c = {0};
    adcc_context ctx = {0};
    int failed = stored_squares(&ctx, &start, &a) || model_squares(&ctx, &a, &b) || stored_squares(&ctx, &b, &c);
    failed = failed || c.data[1] != 256 || stored_marks_grad(&ctx, 2, 3, &value, &slope) || slope != 33;
    model_context_free(&ctx);
    failed = failed || model_marks_grad(&ctx, 2, 3, &value, &slope) || slope != 33;
    stored_context_free(&ctx);
    return failed;
}
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The library for this machine. The other architecture's folder lies beside its own."""
    folder = tmp_path_factory.mktemp("compatibility")
    with tarfile.open(RELEASE / "stored.tar.xz") as archive:
        for name in archive.getnames():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(archive.extractfile(name).read())
    return folder / platform.machine() / "libstored.so"


@pytest.fixture(scope="module")
def folder(stored):
    """It has today's build beside the stored one."""
    done = CliRunner().invoke(main, ["build", str(RELEASE / "model.py"), "-o", str(stored.with_name("libgrad.so"))])
    assert done.exit_code == 0, done.output
    return stored.parent


@pytest.fixture(scope="module", params=["grad_bindings.py", "libgrad.so", "stored_bindings.py", "libstored.so"])
def compiled(request, folder):
    path = folder / request.param
    return adcc.load(path) if path.suffix == ".so" else SimpleNamespace(**runpy.run_path(str(path)))


def host(folder, *command):
    run(folder, *command, *STRICT, "-I.", "libgrad.so", "-Wl,-rpath,$ORIGIN", "-o", "host")
    return run(folder, "./host")


def test_the_release_is_as_it_was():
    files = sorted(path for path in RELEASE.iterdir() if path.is_file())
    assert hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16] == "48b9bdffcabcf504"


def test_the_c_host(folder):
    assert host(folder, "cc", "-std=c99", RELEASE / "host.c") == "done\n"


def test_the_cxx_host_even_after_an_older_header(folder):
    assert host(folder, "c++", "-std=c++17", "-include", "stored.h", RELEASE / "host.cpp") == "done\n"


def test_a_stored_library_shares_a_context_with_a_new_one(folder):
    (folder / "sharing.c").write_text(SHARING)
    host(folder, "cc", "sharing.c", "libstored.so")


@pytest.mark.parametrize("use", caller.USES)
def test_the_python_caller(compiled, use):
    use(compiled)


@pytest.mark.parametrize("use", package.USES)
def test_the_package(use, tmp_path, monkeypatch):
    monkeypatch.setenv("ADCC_CACHE_DIR", str(tmp_path))
    use(tmp_path)


@pytest.mark.parametrize("name", [name for name in vars(package.Functions) if not name.startswith("_")])
def test_signatures_have_only_grown(name):
    then, now = (inspect.signature(getattr(holder, name)).parameters for holder in (package.Functions, adcc))
    later = [*now.values()]
    for position, old in enumerate(then.values()):
        new = now[old.name] if old.kind is old.KEYWORD_ONLY else later[position]
        assert new.kind in (old.kind, old.POSITIONAL_OR_KEYWORD) and old.default in (old.empty, new.default)
        assert new.name == old.name or old.kind is not old.POSITIONAL_OR_KEYWORD
        now = {key: each for key, each in now.items() if each is not new}
    assert all(each.default is not each.empty or each.kind is each.VAR_KEYWORD for each in now.values())
    assert name in adcc.__all__


@pytest.mark.parametrize("line", package.COMMAND_LINES)
def test_command_lines_are_still_accepted(line, monkeypatch):
    for command in main.commands.values():
        monkeypatch.setattr(command, "callback", lambda **_: click.echo("accepted"))
    done = CliRunner().invoke(main, line.split())
    assert done.exit_code == 0 and done.output


def test_a_stored_library_needs_no_other_file(stored, tmp_path):
    (tmp_path / "librenamed.so").write_bytes(stored.read_bytes())
    alone = adcc.load(tmp_path / "librenamed.so")
    caller.reverse_mode(alone)
    assert not alone.loss.uses_extension
    assert adcc.load(stored).loss.uses_extension == stored.with_suffix(".abi3.so").exists()


def test_the_other_architectures_library_is_read_and_then_refused(stored):
    (other,) = {*stored.parents[1].glob("*/libstored.so")} - {stored}
    with pytest.raises(ImportError, match=f"was built for {other.parent.name} Linux, and this machine is"):
        adcc.load(other)


def test_stored_bindings_refuse_a_new_library(folder, tmp_path):
    shutil.copy(folder / "libgrad.so", tmp_path / "libstored.so")
    with pytest.raises(ImportError, match="different builds"):
        runpy.run_path(shutil.copy(folder / "stored_bindings.py", tmp_path))


@pytest.mark.parametrize(
    "old, new, message",
    [
        (b'{"format":1', b'{"format":%d' % (MANIFEST_FORMAT + 1), "is newer than the format .* upgrade adcc"),
        (b'{"format":1', b'{"format":0', "damaged"),
        (b'{"format":1', b'{"formal":1', "damaged"),
        (b'{"format":1', b'\xff"format":1', "damaged"),
        (b'{"format":1', b"[1,2,3]\0...", "damaged"),
        (b'"float64"', b'"float32"', "damaged"),
        (b'"written":true', b'"written":null', "damaged"),
        (MANIFEST_MARKER, bytes(len(MANIFEST_MARKER)), "not a library that adcc built"),
    ],
)
def test_a_newer_or_damaged_format_is_refused(stored, tmp_path, old, new, message):
    (tmp_path / "libchanged.so").write_bytes(stored.read_bytes().replace(old, new, 1))
    with pytest.raises(ImportError, match=f"libchanged.so .*{message}"):
        adcc.load(tmp_path / "libchanged.so")


def test_a_library_that_is_cut_short_anywhere_is_refused(stored, tmp_path):
    whole = stored.read_bytes()
    for length in 5, 63, 64, whole.index(MANIFEST_MARKER) + 100, len(whole) - 1:
        (tmp_path / "libcut.so").write_bytes(whole[:length])
        with pytest.raises(ImportError, match="truncated"):
            adcc.load(tmp_path / "libcut.so")
