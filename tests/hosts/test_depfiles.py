"""Depfiles, as Make and Ninja read them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import adcc
from adcc.depfiles import depfile_bytes

FILES = {
    "kit/__init__.py": "",
    "kit/model.py": "import numpy\nimport beside\nfrom .parts import scale\n"
    "def loss(x: float) -> float:\n    return scale.K * beside.K * x\n",
    "kit/beside.py": "K = 2.0\n",
    "kit/parts/scale.py": "K = 3.0\n",
    "c #1/kernel.c": '#include <math.h>\n#include "my $.h"\n',
    "c #1/my $.h": "int unused;\n",
}
ODD = "a b#c$d:é"


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, text in (FILES | {"kit/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_it_names_what_the_build_read(project):
    for _ in range(2):  # it replaces its own file
        adcc.build("kit/model.py", "out/libgrad.a", link="c #1/kernel.c", depfile="deps/grad.h")
    target, *needed = Path("deps/grad.h").read_text().partition("\n\n")[0].split(" \\\n  ")
    inside = [name.replace("\\", "").replace("$$", "$") for name in needed if not os.path.isabs(name)]
    assert target == "out/libgrad.a:" and sorted(inside) == sorted(FILES)
    assert not any("numpy" in name or "math.h" in name for name in needed)


@pytest.mark.parametrize(
    "depfile, message",
    [("Makefile", "adcc did not write it"), ("grad.h", "another output"), ("Makefile/grad.d", "Not a directory")],
)
def test_a_bad_place_stops_all_writing(project, depfile, message):
    Path("Makefile").write_text(rule := "libgrad.a: \\\n  model.py\n\tadcc build model.py\n\nall:\n")
    before = sorted(os.listdir())
    with pytest.raises(adcc.UsageError, match=message):
        adcc.build("kit/model.py", "libgrad.a", depfile=depfile)
    assert sorted(os.listdir()) == before and Path("Makefile").read_text() == rule


@pytest.mark.parametrize("name", ["a\nb.py", "a;b.py", "a=b.py"])
def test_a_name_that_make_would_misread_is_refused(name):
    with pytest.raises(adcc.UsageError, match="no common way"):
        depfile_bytes("libgrad.so", [Path("/", name)])


@pytest.mark.parametrize(
    "tool, file, text",
    [
        ("make", "Makefile", "my\\ lib.a:\n\ttouch '$@' ran\n-include grad.d\n"),
        ("ninja", "build.ninja", "rule r\n  command = touch $out ran\n  depfile = grad.d\nbuild my$ lib.a: r\n"),
    ],
)
def test_the_tool_rebuilds_just_when_it_should(project, tool, file, text):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")

    def rebuilds():
        Path("ran").unlink(missing_ok=True)
        subprocess.run([tool], check=True, capture_output=True)
        return Path("ran").exists()

    source = project / f"{ODD}.py"
    source.touch()
    os.utime(source, (1, 1))
    Path(file).write_text(text)
    Path("grad.d").write_bytes(depfile_bytes("my lib.a", [source]))
    assert rebuilds() and not rebuilds()
    os.utime(source, (later := Path("my lib.a").stat().st_mtime + 1, later))
    assert rebuilds()
    source.unlink()
    assert rebuilds()
