"""Optimising, emitting and linking LLVM IR."""

import ctypes
import gc
import weakref

import pytest
from handmade import run

from adcc.codegen.errors import ToolchainError
from adcc.codegen.linker import link_shared
from adcc.codegen.target import Target, known_cpus, optimise

SQUARES = """
define void @m_squares(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %p = getelementptr double, ptr %a, i64 %i
  %x = load double, ptr %p
  %y = fmul double %x, %x
  store double %y, ptr %p
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
declare double @cbrt(double)
define double @hidden(double %x) {
  %y = call double @cbrt(double %x)
  ret double %y
}
"""
NATIVE = Target.named("native")


@pytest.mark.parametrize(
    "cpu, bits, registers, fma, register",
    [("x86-64", 128, 16, False, "xmm"), ("x86-64-v3", 256, 16, True, "ymm"), ("icelake-server", 512, 32, True, "zmm")],
)
def test_the_widest_vectors_are_used(cpu, bits, registers, fma, register):
    target = Target.named(cpu, "x86_64-linux-gnu")
    assert (target.vector_bits, target.registers, target.fma) == (bits, registers, fma)
    assert register in optimise(SQUARES, target).assembly()


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "aarch64-linux-gnu"])
def test_llvm_knows_every_listed_cpu(capfd, triple):
    for name in known_cpus(triple):
        assert optimise("define void @f() { ret void }", Target.named(name, triple)).object_code()
    assert capfd.readouterr().err == ""


def test_an_unknown_cpu_is_refused_before_llvm_sees_it():
    with pytest.raises(ToolchainError, match="unknown CPU 'pentium9'"):
        Target.named("pentium9")


def test_invalid_ir_is_refused():
    with pytest.raises(RuntimeError, match="dominate"):
        optimise("define i8 @f() { %a = add i8 %b, 1 %b = add i8 %a, 1 ret i8 %b }", NATIVE)


def test_code_can_be_collected_in_a_cycle():
    cycle = [optimise(SQUARES, NATIVE)]
    cycle.append(cycle)
    collected = weakref.ref(cycle[0])
    del cycle
    gc.collect()
    assert collected() is None


def test_a_listing_does_not_change_the_code():
    listed = optimise(SQUARES, NATIVE)
    assert NATIVE.triple in listed.text() and listed.assembly()
    assert listed.object_code() == optimise(SQUARES, NATIVE).object_code()


def test_a_library_exports_its_prefix_and_needs_only_libc_and_libm(tmp_path):
    (tmp_path / "liba,b.so").write_bytes(link_shared(optimise(SQUARES, NATIVE).object_code(), "liba,b.so", "m"))
    assert run(tmp_path, "nm", "-D", "--defined-only", "liba,b.so").split()[2::3] == ["m_squares"]
    dynamic = run(tmp_path, "readelf", "-d", "liba,b.so").splitlines()
    assert all("[libm.so" in line or "[libc.so" in line for line in dynamic if "NEEDED" in line)
    assert any("SONAME" in line and "[liba,b.so]" in line for line in dynamic)
    values = (ctypes.c_double * 2)(2, 3)
    ctypes.CDLL(str(tmp_path / "liba,b.so")).m_squares(values, ctypes.c_int64(2))
    assert list(values) == [4, 9]


def test_a_compiler_with_an_open_quote(monkeypatch):
    monkeypatch.setenv("CC", 'cc "-O2')
    with pytest.raises(ToolchainError, match="variable CC: no closing quotation"):
        link_shared(b"", "libm.so", "m")


@pytest.mark.parametrize("compiler, message", [("no-such-cc", "cannot run the C compiler"), ("false", "failed")])
def test_a_missing_or_broken_linker_says_what_to_install(monkeypatch, compiler, message):
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(ToolchainError, match=message) as failure:
        link_shared(b"", "libm.so", "m")
    assert "apt install gcc" in failure.value.hint
