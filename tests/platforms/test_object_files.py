"""What needs no linker: the code for each target, the names of targets and libraries, and the errors without one."""

import re
import sys

import pytest
from toolchains import SYMBOLS, write_everything

import adcc
from adcc.building import compile_exports
from adcc.codegen import target as targets
from adcc.codegen.interface import Interface
from adcc.codegen.library import library_text
from adcc.codegen.target import Target, optimise
from adcc.pipeline import compile_function

LINUX_ONLY = {"stdout", "sched_getaffinity", "getauxval"}


@pytest.fixture(scope="module")
def code_for(tmp_path_factory):
    functions = compile_exports(write_everything(tmp_path_factory.mktemp("objects")), (), None, compile_function)

    def code(triple):
        target = Target.named(None, triple)
        return optimise(library_text(Interface("m", "m.py", "c0ffee", functions), target, b""), target)

    return code


def declared(text):
    return set(re.findall(r"^(?:declare [^@]*@|@(?=\w+ = external))(\w+)", text, re.MULTILINE))


@pytest.mark.parametrize("triple, cpu_type", [("arm64-macos", b"\x0c\0\0\1"), ("x86_64-macos", b"\x07\0\0\1")])
def test_code_for_macos_asks_only_for_what_it_has(code_for, triple, cpu_type):
    code = code_for(triple)
    made, needed = code.object_code(), declared(code.text())
    assert made[:8] == b"\xcf\xfa\xed\xfe" + cpu_type
    assert all(re.search(rf"_{symbol}([0-9a-f]{{12}})?\0".encode(), made) for symbol in [*SYMBOLS, "twice"])
    assert {"__stdoutp", "sysconf", "pthread_mutex_init"} <= needed and not needed & LINUX_ONLY


def test_code_for_wasm_has_vectors_and_sizes_of_32_bits_but_no_threads(code_for):
    code = code_for("wasm32")
    made, text = code.object_code(), code.text()
    assert made.startswith(b"\0asm") and b"simd128" in made and "<2 x double>" in text
    assert re.search(r"@malloc\(i32", text) and re.search(r"i32 @m_f_tape_bytes\(", text)
    assert "pthread" not in text


@pytest.mark.parametrize(
    "given, triple, cpu",
    [
        ("arm64-macos", "aarch64-apple-macosx11.0.0", "apple-m1"),
        ("aarch64-apple-darwin", "aarch64-apple-macosx11.0.0", "apple-m1"),
        ("x86_64-apple-macos", "x86_64-apple-macosx11.0.0", "x86-64-v2"),
        ("wasm32-wasi", "wasm32-unknown-wasip1", "generic"),
    ],
)
def test_spellings(given, triple, cpu):
    assert (Target.named(None, given).triple, Target.named(None, given).cpu) == (triple, cpu)


def test_a_mac_builds_for_itself_as_others_do_for_it(monkeypatch):
    crossed = Target.named("apple-m2", "arm64-macos")
    monkeypatch.setattr(targets.llvm, "get_process_triple", lambda: "arm64-apple-darwin23.4.0")
    monkeypatch.setattr(targets.llvm, "get_host_cpu_name", lambda: "apple-m2")
    assert Target.named(None) == crossed and not crossed.is_foreign
    assert Target.named(None, "aarch64-linux-gnu").is_foreign


@pytest.mark.parametrize(
    "output, options, message",
    [
        ("g.wasm", {}, "--target wasm32"),
        ("libg.dylib", {}, "--target arm64-macos"),
        ("libg.so.1", {"target": "wasm32"}, "-o grad.wasm"),
        (None, {"target": "arm64-macos", "cpu": "neoverse-v2"}, "choose from portable, apple-m1"),
        (None, {"target": "wasm32", "cpu": "native"}, "unknown CPU 'native' for wasm32"),
        (None, {"target": "wasm32-linux-gnu"}, "unknown target"),
        (None, {}, r"(?s)no C compiler.*apt install gcc.*adcc-compiler\[zig\]"),
        (None, {"target": "wasm32"}, r"(?s)no C compiler.*adcc-compiler\[zig\]"),
    ],
)
def test_what_cannot_be_built(tmp_path, monkeypatch, output, options, message):
    (tmp_path / "model.py").write_text("def f(x: float) -> float:\n    return x\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setitem(sys.modules, "ziglang", None)  # as if it were not installed
    with pytest.raises(adcc.UsageError, match=message):
        adcc.build("model.py", output, **options)
    assert not list(tmp_path.glob("*g*.*"))
