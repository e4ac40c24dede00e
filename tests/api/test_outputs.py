"""The names of a build's files, and how they are written."""

import os

import pytest

from adcc import UsageError
from adcc.outputs import Outputs, write_all
from adcc.runtime.loader import MANIFEST_MARKER


def contents(folder, version):
    outputs = Outputs.beside(folder / "libgrad.so", ["asm"])
    return dict.fromkeys(outputs.paths, version) | {outputs.library: MANIFEST_MARKER + version.encode()}


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    "library, others",
    [
        ("libgrad.so", "grad.h grad_bindings.py grad.ll"),
        ("libgrad.a", "grad.h grad.ll"),
        ("grad.so.1.2", "grad.h grad_bindings.py grad.ll"),
        ("libmy-fit.so", "my-fit.h my_fit_bindings.py my-fit.ll"),
    ],
)
def test_names(library, others):
    assert [path.name for path in Outputs.beside(library, ["llvm"]).paths] == [library, *others.split()]


@pytest.mark.parametrize(
    "library, header", [("libor.wasm", "libor.h"), ("libgrad.wasm", "grad.h"), ("liblibor.so", "libor.h")]
)
def test_a_model_whose_name_starts_with_lib(library, header):
    assert Outputs.beside(library, model="libor").header.name == header


@pytest.mark.parametrize(
    "library, emit, message",
    [("model.py", [], "must end in .so"), ("libgrad.so", ["c"], "no listing 'c'")],
)
def test_wrong_names(library, emit, message):
    with pytest.raises(UsageError, match=message):
        Outputs.beside(library, emit)


def test_its_own_files_are_replaced_but_not_written_into(tmp_path):
    folder = tmp_path / "new" / "folder"
    write_all(contents(folder, "one"))
    with open(folder / "libgrad.so", "rb") as loaded:
        write_all(contents(folder, "two"))
        assert loaded.read().endswith(b"one")
    assert [text[-3:] for text in snapshot(folder).values()] == [b"two"] * 4


@pytest.mark.parametrize("name", ["libgrad.so", "grad.h", "grad_bindings.py", "grad.s"])
def test_a_foreign_file_stops_all_writing(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UsageError, match=f"{name} exists"):
        write_all(contents(tmp_path, "one"))
    assert snapshot(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("earlier", [False, True])
def test_a_failure_half_way_leaves_what_was_there(tmp_path, monkeypatch, earlier):
    def replace(source, target, real=os.replace):
        if target.name == "grad_bindings.py":
            raise OSError(28, "No space left on device")
        real(source, target)

    if earlier:
        write_all(contents(tmp_path, "one"))
    before = snapshot(tmp_path)
    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(UsageError, match="No space left"):
        write_all(contents(tmp_path, "two"))
    assert snapshot(tmp_path) == before


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(UsageError, match="notes: Not a directory"):
        write_all(contents(tmp_path / "notes", "one"))
