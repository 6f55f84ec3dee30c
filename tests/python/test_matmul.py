import os
import pickle
import signal
import threading
import time

import ml_dtypes
import numpy as np
import pytest

import tcemu as tc


def same(x, y):
    return x.dtype == y.dtype and x.shape == y.shape and x.tobytes() == y.tobytes()


@pytest.fixture
def ab(rng):
    return rng.standard_normal((9, 300), np.float32), rng.standard_normal((300, 7), np.float32)


def test_the_worked_example():
    a, b = [2**-12] * 16, [2**-12] * 8 + [2**-13] * 8
    results = [tc.dot(a, b, 1, gpu).view("u4") for gpu in ["v100", "a100", "h100"]]
    assert results == [0x3F800000, 0x3F800004, 0x3F800006]


@pytest.mark.parametrize(
    ("dtype", "options", "flags"),
    [
        ("f2", {"gpu": "v100", "acc": "f16"}, "--gpu v100 --acc f16"),
        (">f4", {}, "--gpu h100 --type tf32"),
        ("f8", {}, "--gpu h100 --type f64"),
        (
            ml_dtypes.bfloat16,
            {"split_k": 3, "alpha": 0.1},
            "--gpu h100 --type bf16 --split-k 3 --alpha 0.1",
        ),
        (ml_dtypes.float4_e2m1fn, {"gpu": "b200"}, "--gpu b200 --type e2m1"),
        (
            ml_dtypes.float8_e4m3fn,
            {"recipe": "cublas-fp8", "fast_accum": True},
            "--gpu h100 --recipe cublas-fp8 --fast-accum",
        ),
        ("f4", {"type": "bf16", "convert": "toward-zero"}, "--gpu h100 --type bf16 --convert rz"),
        (ml_dtypes.bfloat16, {"recipe": "fp8-block"}, "--gpu h100 --recipe fp8-block"),
        ("f4", {"recipe": "tf32x3", "gpu": "a100"}, "--gpu a100 --recipe tf32x3"),
    ],
)
def test_it_gives_what_the_command_gives(tcemu, ab, rng, dtype, options, flags):
    a, b = (x.astype(dtype) for x in ab)
    c = rng.standard_normal(7).astype("f2")
    assert same(tc.matmul(a, b, c, **options), tcemu.gemm(flags, a.astype("f8"), b.astype("f8"), c))


def test_broadcasting_and_strides(rng):
    a = rng.standard_normal((2, 1, 40, 6)).astype("f2").swapaxes(2, 3)[..., ::-2]
    b = rng.standard_normal((3, 20, 5)).astype("f2")
    d = tc.matmul(a, b)
    assert d.shape == (2, 3, 6, 5)
    for i, j in np.ndindex(2, 3):
        assert same(d[i, j], tc.matmul(a[i, 0].copy(), b[j]))
    assert same(tc.matmul(a[1, 0, 2], b), d[1, :, 2])
    assert same(tc.dot(a[1, 0], b[2, :, 4]), d[1, 2, :, 4])
    assert tc.matmul(a[:0], b).shape == (0, 3, 6, 5)
    assert tc.matmul(a, b, out="bf16").dtype == ml_dtypes.bfloat16


def test_models_and_recipes(tcemu, ab):
    model = tc.Model(gpu="b200", rounding="nearest-even").replace(window=27)
    with open("m.toml", "w") as file:
        file.write(model.to_toml())
    expected = tcemu.gemm("--model m.toml", *ab)
    assert same(tc.matmul(*ab, model=model, type="f16"), expected)
    assert same(tc.matmul(*ab, model="m.toml"), expected)
    recipe = tc.Recipe("cublas-bf16", model=model, split_at=[64, 128])
    assert same(
        tc.matmul(*ab, recipe=pickle.loads(pickle.dumps(recipe))), tc.matmul(*ab, recipe=recipe)
    )


@pytest.mark.parametrize("name", ["nvfp4", "mxfp8", "mxfp6"])
def test_quantised_operands(ab, tmp_path, name):
    a, b = ab
    weight = tc.quantize(b.T, name)
    weight.write(tmp_path / "w.safetensors")
    expected = tc.matmul(a, b, gpu="b200", recipe=name)
    for w in [
        tc.QuantizedTensor.read(tmp_path / "w.safetensors"),
        pickle.loads(pickle.dumps(weight)),
    ]:
        assert same(tc.matmul(a, w.T, gpu="b200"), expected)
        assert same(w.T.dequantize(), weight.dequantize().T)
    with pytest.raises(tc.Error, match=r"pass b\.T"):
        tc.matmul(a, weight, gpu="b200")


def test_bad_input_raises_ordinary_exceptions(ab):
    a, b = ab
    for kind, cause, call in [
        (ValueError, "as many columns", lambda: tc.matmul(a, a)),
        (ValueError, "say which", lambda: tc.matmul(a, b.astype("f2"))),
        (ValueError, "volta has no tf32", lambda: tc.matmul(a, b, gpu="v100")),
        (ValueError, "splt", lambda: tc.matmul(a, b, splt=2)),
        (ValueError, "c is", lambda: tc.matmul(a, b, a)),
        (ValueError, "window", lambda: tc.Model(block=4, window=99)),
        (TypeError, "complex64", lambda: tc.matmul(a * 1j, b)),
        (TypeError, "bits=True", lambda: tc.matmul(a.view("u4"), b)),
    ]:
        with pytest.raises(kind, match=cause):
            call()


def test_other_threads_run_and_ctrl_c_is_obeyed():
    days_of_work = np.broadcast_to(np.float16(1), (2000, 10**9))
    threading.Thread(target=lambda: (time.sleep(0.3), os.kill(os.getpid(), signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt):
        tc.matmul(days_of_work, days_of_work.T)


def test_explain_compare_and_identify(ab):
    d = tc.matmul(*ab, gpu="a100", type="bf16")
    assert tc.explain(*ab, gpu="a100", type="bf16", at=(-1, 2)).value == d[-1, 2]
    comparison = tc.compare(*ab, gpu=["a100", "l40s"], type="bf16")
    assert [row["identical"] for row in comparison.rows] == [1, 1]
    assert "ada bf16" in comparison.to_svg()
    found = tc.identify(*ab, d)
    assert found.architectures == ["ampere", "ada"]
    assert all(same(tc.matmul(*ab, recipe=recipe), d) for recipe in found.recipes)


def test_assert_matches(ab):
    a, b = (x.astype("f2") for x in ab)
    tc.testing.assert_matches(tc.matmul(a, b, out="f16"), a, b, gpu="h100")
    with pytest.raises(AssertionError, match=r"(?s)first +\[0,\d\] is.*identify:.*volta"):
        tc.testing.assert_matches(tc.matmul(a, b, gpu="v100"), a, b, gpu="h100")


def test_dask_on_a_cluster(rng):
    import dask.array as da
    from distributed import Client

    a, b = (
        rng.standard_normal((2, 30, 256), np.float32),
        rng.standard_normal((256, 300), np.float32),
    )
    c = rng.standard_normal(300, np.float32)
    chunked = da.from_array(a, (1, 16, 100)), da.from_array(b, (64, 100)), da.from_array(c, 70)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        for options in [
            {"type": "bf16"},
            {"recipe": "fp8-block"},
            {"gpu": "b200", "recipe": "nvfp4"},
        ]:
            assert same(tc.matmul(*chunked, **options).compute(), tc.matmul(a, b, c, **options))
    assert tc.matmul(*chunked).numblocks == (2, 2, 3)
