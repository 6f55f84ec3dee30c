"""conform and discover through the driver API, with a stand-in for the driver."""

import json
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def on_fake(tcemu, build):
    def run(sm, arguments, fault=""):
        folder = str(build / "tests" / "fake-driver")
        env = os.environ | {"LD_LIBRARY_PATH": folder, "FAKE_SM": str(sm), "FAKE_FAULT": fault}
        return tcemu.run(arguments, env=env)

    return run


def test_nothing_of_cuda_is_linked(tcemu):
    needed = subprocess.run(["ldd", tcemu.program], capture_output=True, text=True).stdout
    assert "libc.so" in needed and "libcu" not in needed


@pytest.mark.parametrize("sm", [75, 86, 89, 90, 100])
def test_every_instruction_is_launched(on_fake, kernels, sm):
    if sm == 100 and not any("sm_100a" in kernel["targets"] for kernel in kernels):
        pytest.skip("this toolkit is too old for sm_100")
    result = on_fake(sm, "conform --count 4 --json")
    assert result.returncode == 0, result.stderr
    assert {each["verdict"] for each in json.loads(result.stdout)["instructions"]} == {"match"}


def test_cublaslt_is_called_and_its_split_count_read(on_fake):
    def library(fault):
        result = on_fake(89, "conform --count 1 --json", fault)
        return result.returncode, json.loads(result.stdout)["cublaslt"]

    code, found = library("")
    if "header" in found["status"]:
        pytest.skip(found["status"])
    assert (code, found["status"]) == (0, "cuBLASLt 13.1.2")
    assert {(g["verdict"], g["splits"]) for g in found["gemms"]} == {("match", 1), ("match", 3)}
    code, found = library("splits")
    assert (code, {g["verdict"] for g in found["gemms"]}) == (1, {"mismatch"})
    code, found = library("cublas")
    assert code == 0 and found["status"].startswith("cuBLASLt was not checked: cublasLtCreate")


def test_a_recording_names_gpu_driver_and_compiler(on_fake, tcemu):
    assert on_fake(86, "conform --count 4 --type bf16 --record out").returncode == 0
    text = Path("out/sm_86-mma-k16-bf16-into-f32.tcv").read_text()
    assert "gpu: sm_86\n" in text and "device: Fake driver \\x231, no hardware\n" in text
    assert "for CUDA 13.1\ncompiler: nvcc 1" in text and " for sm_80\n" in text
    assert "3 files, 216 records" in tcemu.ok("verify out").stdout


def test_a_new_gpu_is_compared_with_the_nearest(on_fake):
    result = on_fake(130, "conform --count 4 --k 32 --acc f32")
    assert result.returncode == 0
    assert "no models of sm_130, so it was compared with rtx-blackwell" in result.stderr
    assert "compute_90, then the driver" in result.stdout
    assert "4 of 50 instructions match, 46 skipped" in result.stdout


@pytest.mark.parametrize(
    ("sm", "arguments", "fault", "cause"),
    [
        (90, "conform", "init", "no usable GPU: cuInit failed: as asked (100)"),
        (90, "conform --device 1", "", "there is no GPU 1"),
        (61, "conform", "", "is sm_61: it has no tensor cores"),
        (90, "conform", "load", "do not load with the driver"),
        (90, "conform", "timeout", "the instruction did not finish"),
        (90, "conform --type bf16", "layout", "a probe failed its self-test"),
        (90, "discover", "layout", "cannot be used: small integers gave"),
        (80, "conform --gpu h100 --instruction wgmma", "", "none of these instructions"),
    ],
)
def test_trouble_with_the_gpu_is_exit_3(on_fake, sm, arguments, fault, cause):
    result = on_fake(sm, arguments, fault)
    assert result.returncode == 3
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_results_outlive_a_kernel_that_faults(on_fake):
    result = on_fake(90, "conform --count 4 --type bf16", "wgmma")
    assert result.returncode == 3
    assert "probe_wgmma_k16_bf16_bf16_f32: a kernel failed" in result.stderr
    assert "3 of 3 instructions match; 216 records; ended early" in result.stdout


def test_from_a_mismatch_to_a_model_that_matches(on_fake):
    assert on_fake(75, "conform --count 20 --k 8", "window").returncode == 1
    assert on_fake(75, "discover --count 100 -o new.toml", "window").returncode == 0
    assert "window = 25\n" in Path("new.toml").read_text()
    assert on_fake(75, "conform --count 100 --model new.toml", "window").returncode == 0


def test_counterexamples_are_saved_if_nothing_fits(on_fake, tcemu):
    Path("counterexamples.tcv").write_text("mine")
    result = on_fake(75, "discover --count 100 --k 4 -o new.toml", "nan")
    assert result.returncode == 1 and "no model was found" in result.stderr
    assert not Path("new.toml").exists() and Path("counterexamples.tcv").read_text() == "mine"
    assert "expected  0x7fffff00" in tcemu.run("verify counterexamples-2.tcv").stdout
