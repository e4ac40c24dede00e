"""A build's outputs, used as C, C++, Python and JavaScript would use them."""

import importlib.util
import json
import shutil

import pytest
from handmade import STRICT, run

from adcc.codegen.compiler import find_zig

needs_wasm = pytest.mark.skipif(not (find_zig() and shutil.which("node")), reason="needs ziglang and node")
COMPILERS = {"c": ["cc", "-std=c99"], "c++": ["c++", "-std=c++17"]}


def bindings_of(outputs):
    spec = importlib.util.spec_from_file_location(outputs.bindings.stem, outputs.bindings)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def printed_by_host(outputs, language, body):
    """`body` is that of main, with a context `ctx`."""
    folder, start = outputs.library.parent, "{0}" if language == "c" else "{}"
    main = f"#include <stdio.h>\nint main(void) {{\nadcc_context ctx = {start};\n{body}\nreturn 0;\n}}\n"
    (folder / "host.c").write_text(main, encoding="utf-8")
    shutil.copy(outputs.header, folder / "header.h")  # #include cannot spell every name
    files = ["-include", "header.h", "-x", language, "host.c", "-x", "none", outputs.library, "-Wl,-rpath,$ORIGIN"]
    run(folder, *COMPILERS[language], *STRICT, *files, "-o", "host")
    return run(folder, "./host")


def value_in_node(outputs, expression):
    """`m` is the library, and `printed` what it has printed."""
    script = f"""
        import {{ load }} from {json.dumps(outputs.bindings.as_uri())};
        let printed = "";
        const m = await load(undefined, {{ print: (text) => (printed += text) }});
        const failure = (call) => {{ try {{ call(); }} catch (error) {{ return [error.name, error.message]; }} }};
        console.log(JSON.stringify({expression}));
    """
    return json.loads(run(".", "node", "--input-type=module", "-e", script))
