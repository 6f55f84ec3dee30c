"""Prints the table of errors by recipe and K in docs/recipes.md."""

import argparse

import numpy as np

import tcemu
from tcemu import Recipe

RECIPES = {
    "`fp32`": Recipe("fp32"),
    "`cutlass-tf32`, A100": Recipe("cutlass-tf32", gpu="a100"),
    "`tf32x3`, A100": Recipe("tf32x3", gpu="a100"),
    "`triton-tf32x3`, H100": Recipe("triton-tf32x3"),
    "`ootomo-yokota`, A100": Recipe("ootomo-yokota", gpu="a100"),
    "`triton-bf16x3`, H100": Recipe("triton-bf16x3"),
    "`triton-bf16x6`, H100": Recipe("triton-bf16x6"),
    "`xla-bf16x9`, H100": Recipe("xla-bf16x9"),
    "`bf16x9`, B200": Recipe("bf16x9", gpu="b200"),
    "`bf16x9-3band`, B200": Recipe("bf16x9-3band", gpu="b200"),
    "bf16 chain, H100": Recipe(type="bf16"),
    "`cublas-fp8`, H100": Recipe("cublas-fp8"),
    "`cublas-fp8 --fast-accum`, H100": Recipe("cublas-fp8", fast_accum=True),
    "`fp8-block`, H100": Recipe("fp8-block"),
    "`mxfp8`, B200": Recipe("mxfp8", gpu="b200"),
    "`nvfp4`, B200": Recipe("nvfp4", gpu="b200"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="K up to 1024")
    depths = [64, 1024] if parser.parse_args().small else [64, 1024, 16384, 65536]
    rng = np.random.default_rng(1)
    a = rng.standard_normal((32, depths[-1]), np.float32)
    b = rng.standard_normal((depths[-1], 32), np.float32)
    rows = tcemu.compare(a, b, recipe=list(RECIPES.values()), sweep_k=depths, sample=1024).rows

    print("| Recipe | Input |", " | ".join(f"K = {k}" for k in depths), "|")
    print("|---" * (2 + len(depths)) + "|")
    for i, name in enumerate(RECIPES):
        own = rows[i :: len(RECIPES)]
        errors = [own[-1]["input_error"], *(row["accumulation_error"] for row in own)]
        print(f"| {name} |", " | ".join(f"{e:.1e}" if e else "0" for e in errors), "|")


if __name__ == "__main__":
    main()
