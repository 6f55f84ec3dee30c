import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(
    not shutil.which("nvcc"), reason="the CUDA Toolkit is not installed"
)


def nvcc(root, source, *options):
    command = [
        "nvcc",
        "-std=c++20",
        "-Werror=all-warnings",
        f"-I{root}/include",
        root / source,
        *options,
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_dot_compiles_as_device_code(root, tmp_path):
    nvcc(root, "tests/package/device.cu", "-cubin", "-o", tmp_path / "device.cubin")
    assert b"from_values" in (tmp_path / "device.cubin").read_bytes()
