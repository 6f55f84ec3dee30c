"""Builds a wheel from the last commit, as pip does for a git URL, and uses it elsewhere."""

import os
import subprocess
import sys

import pytest


def test_pip_brings_the_package_and_the_command(root, tmp_path):
    if not (root / ".git").exists():
        pytest.skip("this is no git checkout")
    # Without optimisation or CUDA the build is quicker, and packaging is all that is tested.
    environment = os.environ | {"PYTHONPATH": "", "SKBUILD_CMAKE_BUILD_TYPE": "None"}
    environment["CMAKE_ARGS"] = "-DTCEMU_CUDA=OFF"

    def run(*command):
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "wheel", "--no-deps", f"git+{root.as_uri()}")
    run("env/bin/pip", "install", *tmp_path.glob("tcemu-*.whl"))
    assert {
        line.split("=")[0].split()[0] for line in run("env/bin/pip", "freeze").splitlines()
    } == {"numpy", "tcemu"}
    program = "import tcemu; print(tcemu.dot([1.5], [3], out='bf16'))"
    assert run("env/bin/python", "-c", program) == "4.5\n"
    assert "0x40900000" in run("env/bin/tcemu", "dot", "--gpu", "h100", "-a", "1.5", "-b", "3")
    assert list(tmp_path.glob("env/lib/*/site-packages/tcemu/py.typed"))
