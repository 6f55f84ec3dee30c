"""Matrices as people save and paste them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

CLEAN = [[1.5, -2, 0.25], [4, 500, -0.125]]
COMMAND = "gemm --gpu a100 --type f64 a.csv eye.npy -o d.npy"


def read(tcemu, data, cols=3):
    Path("a.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    np.save("eye.npy", np.eye(cols))
    tcemu.ok(COMMAND)
    return np.load("d.npy")


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,.25\n4,5e2,-0.125",
        "\ufeff1.5, -2, .25,\r\n\r\n4, 500, -0.125,\r\n,,,\r\n",
        "1.5\t\u22122\t.25\n4\t500\t\u22120.125\n".encode("utf-16"),
        "# saved by NumPy\n  1.5  -2 .25\n\t4 500 -0.125  # last\n",
        "Layer 3 weights, run 12\nx,y,z\n1.5,-2,.25\n4,500,-0.125\n",
        'sep=;\n"x";"y";"z"\n"1.5";"-2";".25"\n4;500;-0.125\n',
        ",0,1,2\n0,1.5,-2,.25\n1,4,500,-0.125\n",
        '"","V1","V2","V3"\n"1",1.5,-2,.25\n"2",4,500,-0.125\n',
        "[[ 1.5 -2.\n  0.25]\n [ 4. 500. -0.125]]",
        "array([[1.5, -2., 0.25],\n       [4., 500., -0.125]], dtype=float32)",
        "tensor([[1.5, -2., 0.25], [4., 500., -0.125]], device='cuda:0', grad_fn=<MmBackward0>)",
        "A = [1.5 -2 ...\n .25; 4, 500, -0.125]; % from MATLAB",
        "[1.5 -2 .25\n4 500 -0.125]",
        "1.5 -2 .25; 4 500 -0.125",
        "0x1.8p0 -2^1 2^-2\n4 500 -1*2^-3",
    ],
)
def test_it_gives_the_clean_files_result(tcemu, text):
    assert read(tcemu, text).tolist() == CLEAN


def test_specials_in_any_case(tcemu):
    assert_array_equal(read(tcemu, "NaN\nINF\n-Infinity\n", 1)[:, 0], [np.nan, np.inf, -np.inf])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5;2;3\n4;5;6", "decimal comma"),
        ("1,5\t2\t3", "decimal comma"),
        ("1,5 2,5 3,5", "decimal comma"),
        ('"1,5",2,3', "decimal comma"),
        ("1,000.5,2", "thousands separator"),
        ("1,2,3\n4,5", "line 2 has 2 values, but line 1 has 3"),
        ("1,,3\n4,5,6", "line 1, value 2: the cell is empty"),
        ("x,y,z\nabout 1,2,3\n4,5,6", "line 2"),
        ("x\nabout 1\n2", "line 2"),
        ("x,2,3\n4,5,6", "'x' is not a number"),
        ("1,2,3\n#N/A,5,6", "'#N/A' is not a number"),
        ("1,2,3\ntotal,5,6", "line 2, value 1"),
        ("0,1,2\n1.5,2.5,3.5", "column numbers"),
        ("[[1 2 ... 9]\n [1 2 ... 9]]", "left out"),
        ("   1.0e+03 *\n 1 2 3", "MATLAB's display"),
        ("[[1 2 3]\n [4 5 6]", "not closed"),
        ("[1 2 3]'", "follows the closing bracket"),
        ("\n\n", "holds no numbers"),
        ("\0\0\0\1", "FILE:SHAPE:TYPE"),
    ],
)
def test_what_is_ambiguous_is_refused(tcemu, text, cause):
    Path("a.csv").write_text(text)
    np.save("eye.npy", np.eye(3))
    assert cause in tcemu.refuses(COMMAND)


def test_a_decimal_is_rounded_once(tcemu):
    just_above_a_tie = "1.00048828125000000000000001"
    assert tcemu.json("dot --gpu h100 -b 1 -a", just_above_a_tie)["value"] == 1 + 2**-10


def test_standard_input_raw_files_and_lists(tcemu):
    np.float16([1, 2, 3]).tofile("b.bin")
    tcemu.ok("gemm --gpu h100 - b.bin:3x1:f16 -o d.npy", input="1 1 1\n2 0 0\n")
    assert np.load("d.npy").tolist() == [[6], [2]]
    assert "has 6 bytes" in tcemu.refuses("gemm --gpu h100 b.bin:2x2:f16 b.bin:2x2:f16 -o d.npy")
    for pasted in ["[1; 2; 3]", "array([1., 2., 3.])", "1\t2\t3", "b.bin:3:f16"]:
        assert tcemu.json("dot --gpu h100 -b 1,10,100 -a", pasted)["value"] == 321
