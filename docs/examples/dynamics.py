"""Molecular dynamics with a neural potential whose products are emulated. See dynamics.md."""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import Tensor, nn

from tcemu.torch import emulate

MODES = {
    "FP32": ("a100", "fp32"),
    "TF32": ("a100", "cutlass-tf32"),
    "TF32x3": ("a100", "tf32x3"),
    "BF16x9": ("b200", "bf16x9"),
}
TIME_STEP = 0.005
TOLERANCES = (1e-2, 1e-3, 1e-4)


class PairPotential(nn.Module):
    """A perceptron on Gaussians of the distance. Lengths, energies and masses are reduced units."""

    def __init__(self) -> None:
        super().__init__()
        self.centres = torch.linspace(0.5, 3.5, 32)
        self.net = nn.Sequential(
            nn.Linear(32, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, 1)
        )

    def forward(self, r: Tensor) -> Tensor:
        energy: Tensor = self.net(torch.exp(-12 * (r[:, None] - self.centres) ** 2))
        return energy[:, 0]


def fit_to_morse(steps: int) -> PairPotential:
    potential = PairPotential()
    r = torch.linspace(0.7, 3.5, 256)
    morse = (1 - torch.exp(-3 * (r - 1))) ** 2 - 1
    optimiser = torch.optim.Adam(potential.parameters(), 1e-2)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        optimiser.zero_grad()
        (potential(r) - morse).square().mean().backward()
        optimiser.step()
        schedule.step()
    return potential.requires_grad_(False)


def forces(potential: PairPotential, x: Tensor) -> Tensor:
    """Positions are doubles, and only the network is f32."""
    x = x.detach().requires_grad_()
    return -torch.autograd.grad(potential(torch.pdist(x).float()).sum(), x)[0]


def icosahedron() -> Tensor:
    golden = (1 + 5**0.5) / 2
    corners = [np.roll([0, a, b * golden], i) for i in range(3) for a in (1, -1) for b in (1, -1)]
    return torch.tensor(np.array([np.zeros(3), *corners]) / 2)


def trajectory(
    potential: PairPotential, x: Tensor, v: Tensor, steps: int
) -> list[tuple[Tensor, Tensor]]:
    """Velocity Verlet, at constant energy."""
    states = []
    f = forces(potential, x)
    for step in range(steps):
        if step % 10 == 0:
            states.append((x, v))
        v = v + TIME_STEP / 2 * f
        x = x + TIME_STEP * v
        f = forces(potential, x)
        v = v + TIME_STEP / 2 * f
    return states


def relaxation(potential: PairPotential, x: Tensor, steps: int) -> list[float]:
    """Descent with momentum. Returns the largest force at each step."""
    largest: list[float] = []
    velocity = torch.zeros_like(x)
    while len(largest) < steps and (not largest or largest[-1] > TOLERANCES[-1]):
        f = forces(potential, x)
        velocity = 0.6 * velocity + 0.01 * f
        x = x + velocity
        largest.append(float(f.norm(dim=1).max()))
    return largest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a few steps only")
    parser.add_argument("--plot", default="dynamics.png")
    arguments = parser.parse_args()
    torch.manual_seed(1)
    torch.set_num_threads(1)
    potential = fit_to_morse(300 if arguments.small else 3000)
    in_doubles = PairPotential().double().requires_grad_(False)
    in_doubles.load_state_dict(potential.state_dict())
    start = icosahedron() + 0.03 * torch.randn(13, 3, dtype=torch.float64)
    velocity = 0.2 * torch.randn_like(start)

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    print("| | Drift | Last force |", " | ".join(f"Steps to {t:g}" for t in TOLERANCES), "|")
    print("|---" * 6 + "|")
    for name, (gpu, recipe) in MODES.items():
        with emulate(gpu, recipe):
            states = trajectory(potential, start, velocity, 100 if arguments.small else 3000)
            largest = relaxation(potential, start, 100 if arguments.small else 500)
        energy = np.array(
            [float(in_doubles(torch.pdist(x)).sum() + v.square().sum() / 2) for x, v in states]
        )
        windows = energy.reshape(10 if arguments.small else 20, -1).mean(1) / 13
        left.plot(np.linspace(0, 10 * len(states), len(windows)), windows - windows[0], label=name)
        right.semilogy(largest, label=name)
        reached = [
            next((str(i + 1) for i, f in enumerate(largest) if f <= t), "never") for t in TOLERANCES
        ]
        print(
            f"| {name} | {windows[-1] - windows[0]:.1e} | {largest[-1]:.1e} |",
            " | ".join(reached),
            "|",
        )
    left.set(xlabel="step", ylabel="change of energy per atom", title="Constant energy")
    right.set(xlabel="step", ylabel="largest force", title="Relaxation")
    right.legend()
    figure.savefig(arguments.plot, dpi=80)


if __name__ == "__main__":
    main()
