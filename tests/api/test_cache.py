"""The folder of `adcc.jit`: no state that it may be in gives a wrong entry or an error."""

import os

import pytest

import adcc
from adcc import cache
from adcc.cache import Cache, Entry

KEY, OTHER, THIRD = "a" * 64, "b" * 64, "c" * 64
ENTRY = Entry(b"library" * 100, b"notes")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setenv("ADCC_CACHE_DIR", str(tmp_path))
    Cache().write(KEY, ENTRY)
    assert Cache().read(KEY) == ENTRY
    return Cache().folder / f"{KEY}.so"


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:300], lambda b: b"L" + b[1:]])
def test_a_damaged_entry_is_a_miss(stored, damage):
    stored.write_bytes(damage(stored.read_bytes()))
    assert Cache().read(KEY) is None


def test_so_is_one_of_another_key_or_format_or_that_others_could_write(stored, monkeypatch):
    os.link(stored, stored.with_stem(OTHER))
    assert Cache().read(OTHER) is None
    stored.chmod(0o666)
    assert Cache().read(KEY) is None
    with monkeypatch.context() as later:
        later.setattr(cache, "_FORMAT", b"adcc jit 9")
        Cache().write(KEY, ENTRY)
    assert Cache().read(KEY) is None


def test_the_least_recently_used_go_and_foreign_files_stay(stored, monkeypatch):
    monkeypatch.setenv("ADCC_CACHE_MB", "0.002")
    Cache().write(OTHER, ENTRY)
    stored.with_name("mine.so").write_bytes(bytes(5000))
    for path in stored.parent.iterdir():
        os.utime(path, (0, 0))
    Cache().read(KEY)
    Cache().write(THIRD, ENTRY)
    assert {path.stem for path in stored.parent.iterdir()} == {KEY, THIRD, "mine"}


def test_an_unusable_folder_gives_way_to_a_temporary_one(stored, tmp_path, monkeypatch):
    monkeypatch.setenv("ADCC_CACHE_DIR", str(stored))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    Cache().write(OTHER, ENTRY)
    assert Cache().folder.parent == tmp_path and Cache().read(OTHER) == ENTRY


def test_a_wrong_limit(monkeypatch):
    monkeypatch.setenv("ADCC_CACHE_MB", "much")
    with pytest.raises(adcc.UsageError, match="ADCC_CACHE_MB: 'much'"):
        Cache()
