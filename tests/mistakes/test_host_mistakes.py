"""Pointers, extents and tapes that are wrong, in every mode."""

from handmade import run
from host_programs import build, compile_host


def test_each_mistake_gives_its_status_and_the_next_call_works(tmp_path):
    build("mistakes", tmp_path)
    compile_host("mistakes", tmp_path, "-fsanitize=address")  # which also finds leaks
    assert int(run(tmp_path, "./host")) > 3000
