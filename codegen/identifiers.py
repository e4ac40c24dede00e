"""C identifiers for what the user named in Python, where it may be a keyword or may clash."""

from __future__ import annotations

import re
from collections.abc import Iterable

_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return
co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do double
dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace new
noexcept not not_eq nullptr offsetof operator or or_eq private protected public register reinterpret_cast requires
restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local throw
true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq"""
_MACROS = "I NULL EOF NAN INFINITY BUFSIZ complex errno imaginary linux noreturn stderr stdin stdout unix"
# The families: types and limits of the standard headers, constants of math.h, and our own.
RESERVED = re.compile(
    "|".join([*_KEYWORDS.split(), *_MACROS.split()])
    + r"|(u?int\w+|w?char\d*|size|ptrdiff|nullptr|max_align)_t|[A-Z\d_]{3,}_(MIN|MAX|WIDTH|EPSILON)|M_[A-Z\d_]*[A-Z\d]"
    + r"|adcc_(status|context|pattern|(bool|[if]\d\d)_(\d+|list)(_list)*)|ADCC_[A-Z\d_]*[A-Z\d]"
    + r"|ADCC_LIBRARY_\w+_H|ADCC_\w+_BUILD_ID"
)
# What may or may not be a macro, according to what the host has included. Such a name is kept, and shielded.
_MAYBE_MACRO = re.compile(
    r"[A-Z][A-Z\d_]{2,}|(PRI|SCN|[LMP]_|si_|sa_|sigev_|va_|pthread_)\w+|hto[bl]e\d+|[bl]e\d+toh|(sig)?setjmp|strn?dupa"
    r"|alloca|assert_perror|issubnormal|math_errhandling|sigmask|i386"
)


def identifier(text: str, fallback: str) -> str:
    """The letters and digits of `text`, with underscores for the rest. `fallback` goes first if no letter does."""
    spelt = "".join(f"u{ord(c):04x}" if c.isalnum() and not c.isascii() else c for c in text)
    words = re.findall(r"[A-Za-z0-9]+", spelt)
    return "_".join(words if words and words[0][0].isalpha() else [fallback, *words])


def c_name(name: str, fallback: str) -> str:
    """The name itself, unless it is not ASCII or starts as those of the compiler do."""
    return name if re.fullmatch(r"(?!_[A-Z_])\w+", name, re.ASCII) else identifier(name, fallback)


def shielded(blocks: Iterable[str]) -> list[str]:
    """Blocks of C, between pragmas that put aside any macro of the host's, such as EDOM, that they use as a name."""
    blocks = list(blocks)
    words = re.findall(r"\w+", re.sub(r"(?s)/\*.*?\*/", "", "\n".join(blocks)))
    names = [word for word in dict.fromkeys(words) if _MAYBE_MACRO.fullmatch(word) and not RESERVED.fullmatch(word)]
    before = "\n".join(f'#pragma push_macro("{name}")\n#undef {name}' for name in names)
    return [before, *blocks, "\n".join(f'#pragma pop_macro("{name}")' for name in names)] if names else blocks


class Scope:
    """Hands out names that differ from each other, and from those that C and C++ keep for themselves."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._numbers: dict[str, int] = {}  # the last that each wanted name was given

    def new(self, wanted: str) -> str:
        name, number = wanted + "_" if RESERVED.fullmatch(wanted) else wanted, self._numbers.get(wanted, 1)
        while name in self.taken or RESERVED.fullmatch(name):
            number += 1
            name = f"{wanted.lower() if RESERVED.fullmatch(f'{wanted}_2') else wanted}_{number}"
        self.taken.add(name)
        self._numbers[wanted] = number
        return name
