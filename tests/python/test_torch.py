import contextlib

import pytest

import tcemu as tc

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

from tcemu.torch import emulate  # noqa: E402


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


def same(x, y):
    return x.dtype == y.dtype and torch.equal(x, y)


def linear(x, layer, **options):
    return tc.matmul(x, layer.weight.T, layer.bias, epilogue="fma-alpha", out=x.dtype, **options)


def test_tensors_in_and_out():
    a, b = torch.randn(5, 64, requires_grad=True).bfloat16(), torch.randn(3, 64).bfloat16().T
    expected = tc.matmul(a.detach().float().numpy(), b.float().numpy(), type="bf16")
    assert same(tc.matmul(a, b), torch.from_numpy(expected))
    assert tc.matmul(a, b, out=torch.bfloat16).dtype == torch.bfloat16
    packed = torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    assert tc.matmul(packed, packed.T, gpu="b200").item() == 0.25 + 1 + 36 + 36


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.no_grad, torch.inference_mode])
def test_forward(mode):
    layer, x, y = nn.Linear(200, 8), torch.randn(2, 5, 200), torch.randn(2, 200, 3)
    with emulate("a100") as report, mode():
        results = layer(x), x @ y, nn.functional.conv1d(x, torch.ones(1, 5, 2))
    assert same(results[0], linear(x, layer, gpu="a100"))
    assert same(results[1], tc.matmul(x, y, gpu="a100"))
    assert {key[0] for key in report.emulated} == {"addmm", "bmm"}
    assert dict(report.products_left) == {"convolution": 1}


def test_each_module_keeps_its_recipe_in_the_backward_pass():
    model = nn.Sequential(nn.Linear(200, 130), nn.Linear(130, 140), nn.Linear(140, 9))
    x = torch.randn(150, 200, requires_grad=True)
    with emulate("h100", type="bf16", modules={model[0]: "fp8-block", model[2]: None}):
        y = model(x)
        y.backward(torch.ones_like(y))
    hidden = linear(x, model[0], recipe="fp8-block")
    assert same(y, model[2](linear(hidden, model[1], type="bf16")))
    gradient = torch.ones_like(y) @ model[2].weight
    assert same(model[1].weight.grad, tc.matmul(gradient.T, hidden, type="bf16"))
    gradient = tc.matmul(gradient, model[1].weight, type="bf16")
    assert same(x.grad, tc.matmul(gradient, model[0].weight, recipe="fp8-block"))


def test_a_cached_weight_is_never_stale():
    layer, x = nn.Linear(64, 8), torch.randn(4, 64)
    with emulate("b200", "nvfp4") as report:
        first, second = layer(x), layer(x)
        layer.weight.data[3, 5] = 7
        third = layer(x)
    assert report.cache_hits == 1 and same(first, second)
    assert same(third, linear(x, layer, gpu="b200", recipe="nvfp4"))


def test_attention():
    q, k, v = (torch.randn(2, 3, 20, 64).bfloat16().requires_grad_() for _ in range(3))
    with emulate("h100") as report:
        out = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        out.sum().backward()
    scores = (tc.matmul(q, k.mT) / 8).masked_fill(torch.ones(20, 20).triu(1).bool(), -torch.inf)
    assert same(out, tc.matmul(scores.softmax(-1).bfloat16(), v, out="bf16"))
    assert dict(report.emulated) == {("bmm", "hopper", "chain", "bf16"): 6}

    with emulate("h100") as report, torch.no_grad():
        nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()(torch.randn(1, 5, 16))
    assert sum(report.emulated.values()) == 6 and not report.products_left


def test_scaled_mm():
    x, w = torch.randn(16, 256), torch.randn(32, 256)
    a, b = x.to(torch.float8_e4m3fn), w.to(torch.float8_e5m2).T
    scales = torch.tensor(0.3), torch.tensor(1.7)
    with emulate("h100"):
        d = torch._scaled_mm(a, b, *scales, out_dtype=torch.bfloat16, use_fast_accum=True)
    known = {"scale_a": 0.3, "scale_b": 1.7, "fast_accum": True, "out": "bf16"}
    assert same(d, tc.matmul(a, b, recipe="cublas-fp8", **known))

    for gpu, name in [("h100", "fp8-row"), ("b200", "mxfp8"), ("b200", "mxfp4")]:
        dtype = torch.float4_e2m1fn_x2 if name == "mxfp4" else torch.float8_e4m3fn
        tensors = tc.quantize(x, name), tc.quantize(w, name)
        a, b = (torch.tensor(t.codes).view(dtype) for t in tensors)
        of_a, of_b = (torch.tensor(t.scales(swizzled=gpu == "b200")) for t in tensors)
        scales = (
            (of_a, of_b.T)
            if gpu == "h100"
            else (s.view(torch.float8_e8m0fnu) for s in (of_a, of_b))
        )
        with emulate(gpu):
            d = torch._scaled_mm(a, b.T, *scales, out_dtype=torch.float32)
        assert same(d, tc.matmul(x, w.T, gpu=gpu, recipe=name))
