"""Headers, as strict C and C++ compilers judge them."""

import re
import subprocess
from dataclasses import replace

import pytest
from handmade import FLOAT, INT, STRICT, VECTOR, function, interface, run

from adcc.codegen.header import header_text
from adcc.codegen.manifest import manifest_of
from adcc.ir.signature import ArraySpec, ListSpec, Parameter, ScalarSpec, StructSpec, TupleSpec
from adcc.ir.source import Span
from adcc.ir.types import BOOL, F32, F64, I32, Buffer, Field, Record

X = Parameter("x", VECTOR)


def accepted(folder, *interfaces, before="", after=""):
    """The last header, on one line, once all have compiled together."""
    for k, library in enumerate(interfaces):
        text = header_text(library)
        (folder / f"h{k}.h").write_text(text)
    includes = "".join(f'#include "h{k}.h"\n' for k in range(len(interfaces)))
    (folder / "host.c").write_text(before + includes * 2 + after)
    run(folder, "cc", "-std=c99", *STRICT, "-fsyntax-only", "host.c")
    for standard in ("-std=c++11", "-std=c++17"):
        run(folder, "c++", standard, *STRICT, "-fsyntax-only", "-x", "c++", "host.c")
    return re.sub(r' ADCC_LINKS_TO\("\w+"\)', "", " ".join(text.split()))


def test_prototypes(tmp_path):
    parameters = [X, Parameter("A", ArraySpec(F32, (None, 3))), Parameter("a", FLOAT), Parameter("n", INT)]
    text = accepted(tmp_path, interface(function("f", parameters)))
    call = "(adcc_context *ctx, const adcc_f64_1 *x, const adcc_f32_2 *A, double a, int64_t n, double *result"
    shadows = "adcc_f64_1 *d_x, double *d_a);"
    assert f"m_f{call});" in text and f"m_f_grad{call}, {shadows}" in text
    assert f"m_f_vjp{call}, double seed, {shadows}" in text and f"m_f_augmented{call}, m_f_tape *tape);" in text
    assert f"m_f_reverse(adcc_context *ctx, const m_f_tape *tape, double seed, {shadows}" in text


@pytest.mark.parametrize(
    "result, middle",
    [
        (None, ""),
        (INT, "int64_t *result, "),
        (VECTOR, "adcc_f64_1 *result, const adcc_f64_1 *seed, "),
        (TupleSpec((INT, TupleSpec((VECTOR, FLOAT)))), "m_f_result *result, const m_f_result *seed, "),
    ],
)
def test_results_and_seeds(tmp_path, result, middle):
    text = accepted(tmp_path, interface(function("f", [X], result)))
    assert f"m_f_vjp(adcc_context *ctx, const adcc_f64_1 *x, {middle}adcc_f64_1 *d_x);" in text
    assert "m_f_grad" not in text


def struct(name, **fields):
    return StructSpec(tuple(fields.values()), tuple(fields), type(name, (), {}))


CELL = struct("Cell", h=VECTOR, steps=INT, rates=ListSpec(FLOAT))


def test_structs_and_lists(tmp_path):
    stateful = replace(CELL, items=(replace(VECTOR, rebound=True), INT, ListSpec(replace(FLOAT, active=False))))
    f = function("f", [Parameter("cells", ListSpec(CELL)), Parameter("xs", ListSpec(ListSpec(VECTOR)))], CELL)
    text = accepted(tmp_path, interface(f, function("g", [Parameter("cell", stateful)])))
    assert "m_Cell { adcc_f64_1 h; /* f64[:] */ int64_t steps; /* int */ adcc_f64_list rates;" in text
    assert "m_Cell_grad { adcc_f64_1 h; /* f64[:] */ adcc_f64_list rates;" in text
    assert "m_Cell_grad_list { m_Cell_grad *items; int64_t length; }" in text
    assert (
        "const m_Cell_list *cells, const adcc_f64_1_list_list *xs, m_Cell *result, const m_Cell_grad *seed, "
        "m_Cell_grad_list *d_cells, adcc_f64_1_list_list *d_xs);"
    ) in text
    assert "m_g_grad(adcc_context *ctx, m_Cell *cell, double *result, m_g_Cell_grad *d_cell);" in text


def test_fields_and_classes_that_c_keeps_or_that_clash(tmp_path):
    names = "lambda_ _private new new_ double errno I __x__ _X θ adcc_f64_1 adcc_f64_list m_Cell items"
    odd = struct("context_free", first=CELL, **dict.fromkeys(names.split(), VECTOR), last=CELL)
    others = [struct(name, x=FLOAT) for name in ("Cell", "Cell_grad", "Cell_list", "f", "f_tape", "Θ", "*/")]
    parameters = [Parameter("adcc_f64_list", ListSpec(CELL)), Parameter("m_Cell", TupleSpec((odd, *others)))]
    includes = "#include <complex.h>\n#include <errno.h>\n"
    text = accepted(tmp_path, interface(function("f", [*parameters, Parameter("z", ListSpec(FLOAT))])), before=includes)
    assert " lambda_;" in text and " _private;" in text


def test_several_headers_coexist(tmp_path):
    f = function("f", [X, Parameter("cells", ListSpec(CELL))])
    accepted(tmp_path, *(interface(f, prefix=prefix) for prefix in ("a", "A", "b")))


def test_names_that_c_keeps_or_that_clash(tmp_path):
    names = "double double_ new ctx result seed tape x d_x I NULL linux int64_t INT64_MAX _ __LINE__ θ m_f_tape M_PI"
    names += " adcc_f64_1 ADCC_OK errno bool"
    parameters = [Parameter(name, VECTOR) for name in names.split()] + [Parameter("grad", TupleSpec((FLOAT, VECTOR)))]
    taped = [Field(F64, name=name) for name in ("id", "this", "size_t", "this")]
    includes = "#include <complex.h>\n#include <errno.h>\n#include <math.h>\n"
    accepted(tmp_path, interface(function("f", parameters, taped=taped), function("λ", [X])), before=includes)


def test_names_that_cxx_or_its_layer_keeps(tmp_path):
    names = "new new_ In Out Context v1 std adcc f_tape_ result m_Cell"
    parameters = [Parameter(name, VECTOR) for name in f"{names} f_tape".split()] + [Parameter("cell", CELL)]
    functions = [function(name, parameters) for name in ["f", *names.split()]]
    others = [interface(function("f", [X]), prefix=prefix) for prefix in ("std", "view", "v1", "class", "Error")]
    after = "#if __cplusplus >= 201703L\nusing adcc::m::new_grad, adcc::class_::f, adcc::view_::Context;\n#endif\n"
    accepted(tmp_path, *others, interface(*functions), after=after)


def test_a_function_gives_way_only_if_its_symbols_are_taken(tmp_path):
    names = ["f_grad_grad", "f_grad_fn", "f_grad", "f", "f_tape", "context_free", "f_jvp"]
    library = interface(*(function(name, [X]) for name in names))
    stems = ["f_grad_grad", "f_grad_fn", "f_grad_fn_fn", "f", "f_tape_fn", "context_free_fn", "f_jvp"]
    assert [library.symbol(each) for each in library.functions] == [f"m_{stem}" for stem in stems]
    of_c = [interface(function(b, [X]), prefix=a) for a, b in (("size", "t"), ("pthread", "join"), ("ADCC", "OK"))]
    accepted(tmp_path, library, *of_c, before="#include <pthread.h>\n")


def test_users_text_stays_in_its_comment(tmp_path):
    (tmp_path / "model.py").write_text("g('*/ /* ??/')\n")
    doc = "ends */ here /*/ ???/\nand *\\\n/ there \0 \u202e \ud800 é\r ??/"
    taped = [Field(F64, Span(str(tmp_path / "model.py"), 1), note="*/")]
    assert "é" in accepted(tmp_path, interface(function("f", [X], taped=taped, doc=doc)))


def test_the_tape_names_its_source_and_the_manifest_agrees(tmp_path):
    (tmp_path / "model.py").write_text("\n    A[i] *= 2\n")
    chunk, empty = Record("loop.1"), Record("loop.1")
    chunk.fields += [Field(BOOL), Field(Buffer(chunk), note="the chunk before"), Field(F32), Field(Buffer(empty))]
    taped = [Field(I32), Field(F64, Span(str(tmp_path / "model.py"), 2, 4, 8)), Field(Buffer(chunk)), Field(BOOL)]
    library = interface(function("f", [X, Parameter("b", ScalarSpec(BOOL))], taped=taped))
    fields = manifest_of(library)["functions"][0]["tape"]["fields"]
    facts = "".join(
        f"ADCC_STATIC_ASSERT(offsetof(m_f_tape, {f['name']}) == {f['offset']}, {f['name']});\n"
        f"{f['type']} get_{f['name']}(m_f_tape *t) {{ return t->{f['name']}; }}\n"
        for f in fields
    )
    text = accepted(tmp_path, library, after=facts)
    assert "double A_i; /* model.py:2: A[i] */" in text and "void *segments;" in text
    assert "struct m_f_loop_1 { bool value; /* kept for reverse */ const m_f_loop_1 *value_2;" in text
    assert [f["line"] for f in fields if f["name"] in ("id", "A_i")] == [None, 2]


def test_a_kept_argument_is_named_without_the_whole_def(tmp_path):
    (tmp_path / "model.py").write_text("def f(x: f64['n'], a: float):\n")
    taped = [Field(F64, Span(str(tmp_path / "model.py"), 1), note="the argument a")]
    text = accepted(tmp_path, interface(function("f", [Parameter("x", ArraySpec(F64, ("n",)))], taped=taped)))
    assert "/* model.py:1: the argument a */" in text and "f(x: Const[f64['n']])" in text


def test_another_layout_does_not_compile(tmp_path):
    (tmp_path / "h.h").write_text(header_text(interface(function("f", [X], taped=[Field(F64)]))))
    command = ["cc", "-std=c99", "-fsyntax-only", "-Ddouble=__int128", "-x", "c", "h.h"]
    assert b"m_f_tape_size" in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr
