"""Builds a library whose memory can be watched: its calls for memory and threads go by way of watch.c."""

import platform
import re
from importlib.resources import files
from pathlib import Path
from unittest import mock

from adcc import building
from adcc.codegen import memory
from adcc.codegen.library import library_text
from adcc.codegen.linker import find_linked
from adcc.codegen.target import Target
from adcc.outputs import Outputs, write_all
from adcc.stack import on_deep_stack

# The generated code's calls of these are diverted, and the runtime's calls of those.
_WORKSPACE = r"adcc\.(allocate|allocate_(?:shared|tape|result)|retain|release|dying_bytes|enter|leave)"
_LIBC = r"(malloc|free|atexit|pthread_(?:create|atfork|mutex_unlock))"
_NOTICES = {
    r"^.* cmpxchg ptr (%[\w.]+), .* release \w+$": r"  call void @watched_releasing(ptr \1)\n\g<0>",
    r"^.* atomicrmw \w+ ptr (%[\w.]+), .* acquire$": r"\g<0>\n  call void @watched_acquired(ptr \1)",
    r"^.* call i32 %task\(ptr %share, .*$": r"\g<0>\n  call void @watched_end_of_share(ptr %share)",
}
_GAP = 64  # as in watch.c


class _Wide(Target):
    """valgrind has no AVX-512. This gets the loops and tiles of AVX-512, which LLVM splits into narrower vectors."""

    vector_bits, registers = 512, 32


def build_watched(functions, library, cpu=None, *, wide=False, as_built=False, extension=False):
    """With `as_built`, the code is left as users get it, and a tool sees only the bounds of the whole workspace."""
    outputs = Outputs.beside(library, (), extension=extension)
    target = Target.named(cpu or _newest_cpu())
    target = _Wide(target.triple, target.cpu, target.features) if wide else target
    linked = [find_linked(str(Path(__file__).with_name("watch.c")), target)]
    with mock.patch.object(building, "library_text", library_text if as_built else _watched_text):
        write_all(
            on_deep_stack(lambda: building.contents_of("checked", "model.py", functions, target, outputs, linked))
        )


def _newest_cpu():
    """That both valgrind and this machine can run."""
    if platform.machine() != "x86_64":
        return "generic"
    return "x86-64-v3" if Target.named("native").has("avx2") else "x86-64-v2"


def _watched_text(*arguments):
    with mock.patch.object(memory, "allocate_on_stack", _fenced_on_stack):
        definitions = re.split(r"(?m)^(?=define )", library_text(*arguments))
    sources = "".join(file.read_text() for file in files("adcc.runtime").iterdir() if file.name.endswith(".ll"))
    runtime = set(re.findall(r"(?m)^define [^@]*(@[^(]+)", sources))

    def diverted(definition):
        name = re.match(r"define [^@]*(@[^(]+)", definition)
        callees = _LIBC if name and name[1] in runtime else _WORKSPACE
        # Where LLVM knows an alignment, it widens a load of one byte to four: harmless, but memcheck objects.
        return re.sub(rf"\bcall (?:align \d+ )?(\w+) (@{callees})\(", r"call \1 @watched_\3(ptr \2, ", definition)

    text = "".join(map(diverted, definitions))
    for pattern, notice in _NOTICES.items():
        text = re.sub(pattern, notice, text, flags=re.MULTILINE)
    hooks = sorted(set(re.findall(r"\w+ @watched_\w+", text)))
    return text + "".join(f"\ndeclare {hook}(...)" for hook in hooks)  # each call has its own type


def _fenced_on_stack(code, size):
    slot = code.slot(f"[{size + 2 * _GAP} x i8]", 64)
    code.do(f"call void @llvm.lifetime.start(ptr {slot})")
    return code.let(f"call ptr @watched_fence(ptr {slot}, i64 {size})")
