"""`f.torch()`, against finite differences, closed forms and the model's own source on tensors."""

import copy
import pickle
import weakref

import framework_model as model
import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
forward_ad, gradcheck, close = torch.autograd.forward_ad, torch.autograd.gradcheck, torch.testing.assert_close


def fixed(values):
    return torch.tensor(values, dtype=torch.float64)


def leaf(values):
    return fixed(values).requires_grad_()


@pytest.mark.parametrize("source", ["loaded", "bindings"])
def test_gradcheck_with_constants_integers_and_keywords(source, request):
    loss, x, c = request.getfixturevalue(source).loss.torch(), leaf([1, 2]), fixed([3, 4])
    close(loss(x, c), fixed(19))
    close(loss(x, c=[3, 4], power=torch.tensor(3), seed=2.0), fixed(114))
    assert gradcheck(lambda x, seed: loss(x, c, 3, seed=seed), (x, leaf(0.7)))


def test_several_results_in_both_modes(loaded):
    summary = loaded.summary.torch()
    result = summary(leaf([1, 2]), 3.0)
    assert result.count == 2 and result.count.dtype == torch.int64 and not result.count.requires_grad
    close((result.total, result.scaled), (fixed(15), fixed([3, 12])))
    assert gradcheck(lambda *args: summary(*args)[1:], (leaf([1, 2]), leaf(3)), check_forward_ad=True)
    assert gradcheck(lambda x: summary(x, 3.0).scaled, leaf([1, 2]), check_forward_ad=True)


def test_lists_structs_and_tuples_of_which_some_leaves_need_gradients(loaded):
    def network(W, gain, v):
        layers = [model.Layer(fixed([[1, 2]]), 2, gain), model.Layer(W, 3, 0.5)]
        return tuple(loaded.network.torch()(layers, (v, 1)))

    inputs = leaf([[1, 2, 3], [4, 5, 6]]), leaf(1.5), leaf([7, 8])
    close(network(*inputs), (fixed(72), fixed(12)))
    assert gradcheck(network, inputs)
    assert loaded.network.torch()([], (leaf([7, 8]), 1)) == []


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_narrow_and_strided_tensors(loaded, dtype):
    x = torch.arange(2.0, 8.0, dtype=dtype, requires_grad=True)
    y = loaded.gather.torch()(x[::2], torch.tensor([2, 1, 2]))
    close(y, torch.tensor([12.0, 8.0, 12.0]))
    y.sum().backward()  # whose seed has a stride of zero
    close(x.grad, torch.tensor([16, 0, 2, 0, 4, 0], dtype=dtype))


def test_retain_graph_and_the_life_of_the_tape(loaded):
    x = leaf([1, 2])
    y = loaded.loss.torch()(x, fixed([3, 4]))
    tape = weakref.ref(y.grad_fn.call.tape)
    y.backward(retain_graph=True)
    y.backward(fixed(2))
    close(x.grad, fixed([18, 48]))
    assert tape() is None
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()

    tape = weakref.ref(loaded.loss.torch()(x, fixed([3, 4])).grad_fn.call.tape)
    assert tape() is None


def test_no_tape_unless_a_gradient_is_needed(framework_build, monkeypatch):
    import adcc

    function = adcc.load(framework_build.library).loss
    loss = function.torch()
    monkeypatch.setattr(type(function), "augmented", lambda *_, **__: pytest.fail("a tape was made"))
    close(loss(fixed([1, 2]), fixed([3, 4])), fixed(19))
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            close(loss(leaf([1, 2]), leaf([3, 4])), fixed(19))


def test_changes_between_the_passes(loaded):
    x, c, loss = leaf([1, 2]), fixed([3, 4]), loaded.loss.torch()
    y = loss(inner := x.clone(), c)
    inner.mul_(5)  # the tape has its own copy
    close(torch.autograd.grad(y, x, retain_graph=True)[0], fixed([6, 16]))
    c.mul_(5)  # modified_between lets the tape point into this one
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def steps(step, start, k):
    whole, scratch = start.clone(), np.zeros(1)
    values = [step(whole[:, 1], k, scratch) for _ in range(3)]
    return whole, sum(values)


def test_written_views_in_both_modes(loaded):
    inputs = leaf([[1, 2], [3, 4]]), leaf(0.7)
    expected = tuple(map(torch.as_tensor, steps(model.step, inputs[0].detach(), 0.7)))
    close(steps(loaded.step.torch(), *inputs), expected)
    with torch.no_grad():
        close(steps(loaded.step.torch(), *inputs), expected)
    assert gradcheck(lambda *args: steps(loaded.step.torch(), *args), inputs, check_forward_ad=True)


def test_scratch_gets_its_final_contents(loaded):
    loaded.step.torch()(fixed([3, 1]), leaf(2), scratch := np.zeros(1))
    assert scratch.tolist() == [18]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_tracing_is_refused(loaded):
    from torch.fx.experimental.proxy_tensor import make_fx

    root = loaded.root.torch()
    with pytest.raises(TypeError, match="root cannot be traced"):
        torch.jit.trace(lambda x: root(x), fixed(4))
    with pytest.raises(TypeError, match="root cannot be traced"):
        make_fx(lambda x: root(x))(fixed(4))


def test_under_torch_compile(loaded):
    root = loaded.root.torch()
    compiled = torch.compile(lambda x: 3 * root(4 * x), backend="aot_eager")
    for value, slope in ((1, 3), (4, 1.5)):
        close(torch.autograd.grad(compiled(x := leaf(value)), x)[0], fixed(slope))


def test_other_operations_notice_a_write(loaded):
    state, w = fixed([1, 2]), leaf([1, 1])
    y = (state * w).sum()
    loaded.step.torch()(state, 1.0, fixed([0]))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_second_derivatives_are_refused(loaded):
    x, summary = leaf([1, 2]), loaded.summary.torch()
    (gradient,) = torch.autograd.grad(summary(x, 3.0).total, x, create_graph=True)
    close(gradient, fixed([6, 12]))
    with pytest.raises(RuntimeError, match="cannot differentiate summary twice"):
        torch.autograd.grad((gradient * x).sum(), x)
    with pytest.raises(RuntimeError, match="twice"):
        torch.autograd.functional.hessian(lambda x: summary(x, 3.0).total, x)
    with forward_ad.dual_level(), pytest.raises(RuntimeError, match="twice"):
        torch.autograd.grad(summary(forward_ad.make_dual(x, fixed([1, 0])), 3.0).total, x)


def test_tangents_that_cannot_pass_are_refused(loaded):
    with forward_ad.dual_level():
        plain, dual = fixed([1, 2]), forward_ad.make_dual(fixed([1, 2]), fixed([1, 0]))
        with pytest.raises(TypeError, match="'c' has a tangent"):
            loaded.loss.torch()(plain, dual)
        with pytest.raises(TypeError, match="--mode jvp"):
            loaded.loss.torch()(dual, plain)


@pytest.mark.parametrize("transform", ["grad", "vmap", "jacfwd"])
def test_the_transforms_of_torch_func_are_refused(loaded, transform):
    summary = loaded.summary.torch()
    with pytest.raises(TypeError, match=r"torch\.func"):
        getattr(torch.func, transform)(lambda a: summary(fixed([1]), a.sum()).total)(fixed([1, 2]))


def test_it_pickles_and_copies(loaded):
    for root in (pickle.loads(pickle.dumps(loaded.root.torch())), copy.deepcopy(loaded.root.torch())):
        close(torch.autograd.grad(root(x := leaf(4)), x)[0], fixed(0.25))


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("loss", lambda: (leaf([1]), leaf([1])), TypeError, "'c' requires grad"),
        ("loss", lambda: (leaf([1]),), TypeError, "missing a required argument: 'c'"),
        ("loss", lambda: ([leaf(1)], [1]), TypeError, "torch.stack"),
        ("loss", lambda: (torch.ones(1, device="meta"), [1]), TypeError, "'x' is on the device 'meta'"),
        ("loss", lambda: (leaf([1]).to_sparse(), [1]), TypeError, "dense"),
        ("loss", lambda: (leaf([[1]]), [1]), ValueError, "rank 1"),
        ("loss", lambda: (leaf([1, 2]), [1]), IndexError, "out of bounds"),
        ("gather", lambda: (leaf([0.1]), [0]), TypeError, "lose information"),
        ("step", lambda: (leaf([1, 2]), 1, fixed([0])), ValueError, "leaf that requires grad"),
        ("step", lambda: (np.ones(2), leaf(1), fixed([0])), TypeError, "must be a tensor"),
        ("step", lambda: (torch.ones(2), 1, fixed([0])), TypeError, "tensor of float64"),
        ("step", lambda: (state := fixed([1, 2]), leaf(1), state.numpy()[:1]), ValueError, "overlap"),
        ("step", lambda: (fixed([1, 2]), leaf(1), fixed([0])), TypeError, "'scratch' is written.*constants"),
        ("step", lambda: (fixed([1, 2]), leaf(1), np.broadcast_to(0.0, 1)), ValueError, "read-only"),
        ("rebind", tuple, TypeError, "assigns 'cell.h'"),
    ],
)
def test_errors(loaded, name, arguments, error, message):
    with pytest.raises(error, match=rf"framework_model\.py:\d+: .*{message}"):
        getattr(loaded, name).torch()(*arguments())
