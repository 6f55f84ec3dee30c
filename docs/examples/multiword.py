"""Multi-word GEMM, after figure 7 of Khattak and Mikaitis, arXiv 2512.07004. See multiword.md."""

import argparse
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

import tcemu

GPUS: dict[str, dict[str, Any]] = {
    name: {"gpu": name} for name in ["V100", "A100", "L40S", "H100", "B200"]
} | {"B200, nearest": {"model": tcemu.Model(gpu="b200", rounding="nearest-even")}}
WORDS = {"f16": (1, 2, 3), "bf16": (1, 2, 3), "e5m2": (1, 4, 6)}
LACKS = {("V100", "bf16"), ("V100", "e5m2"), ("A100", "e5m2")}


def norm(x: Any) -> float:
    return float(np.linalg.norm(x, np.inf))


def measure(n: int) -> dict[tuple[str, int, str], float]:
    rng = np.random.default_rng(n)
    a, b = (
        (rng.choice([-1, 1], shape) * 10 ** rng.uniform(-10, 10, shape)).astype(np.float32)
        for shape in [(10, n), (n, 10)]
    )
    exact = a.astype(np.float64) @ b  # Its own error is below 1e-15 on this measure.
    scale = norm(a.astype(np.float64)) * norm(b.astype(np.float64))
    return {
        (type, p, name): norm(
            tcemu.matmul(a, b, recipe="multiword", type=type, words=p, **gpu) - exact
        )
        / scale
        for type, counts in WORDS.items()
        for p in counts
        for name, gpu in GPUS.items()
        if (name, type) not in LACKS
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="n up to 1000")
    parser.add_argument("--plot", default="multiword.png")
    arguments = parser.parse_args()
    sizes = [10**e for e in range(1, 4 if arguments.small else 7)]
    errors = [measure(n) for n in sizes]

    print(f"| n = {sizes[-1]} |", " | ".join(GPUS), "|\n" + "|---" * (len(GPUS) + 1) + "|")
    figure, axes = plt.subplots(3, 3, figsize=(10, 8), sharex=True, layout="constrained")
    for row, (type, counts) in zip(axes, WORDS.items(), strict=True):
        for panel, p in zip(row, counts, strict=True):
            cells = []
            for i, name in enumerate(GPUS):
                series = [e.get((type, p, name), np.nan) for e in errors]
                panel.loglog(sizes, series, marker="ov^s+x"[i], fillstyle="none", label=name)
                cells.append(f"{series[-1]:.1e}".replace("nan", ""))
            panel.set_title(f"{p} x {type}")
            print(f"| {p} x {type} |", " | ".join(cells), "|")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.supxlabel("n")
    figure.supylabel("‖D - exact‖∞ / (‖A‖∞ ‖B‖∞)")
    figure.savefig(arguments.plot, dpi=80)


if __name__ == "__main__":
    main()
