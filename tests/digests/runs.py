"""The inputs of the GPU runs in digests.tsv, drawn again from their seeds.

tensor-mirror publishes a seed and a digest for each run, and no data. The order of the draws is
therefore a fact about that project, which this file has to follow exactly.

A run is `tiles` tiles, each a chain of `steps` instructions. Every array starts as raw bits from
NumPy's generator. Later tiles are then overwritten, from Python's, with values near one, and a few
directed tiles follow. `cases` is tiles; early (before one directed tile was added); gemm (64 x 64
outputs a tile, and no directed ones); or ties (only directed ones).
"""

import csv
import math
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FIELDS = {  # Exponent and fraction bits.
    "f32": (8, 23), "tf32": (8, 10), "bf16": (8, 7), "f16": (5, 10), "e5m2": (5, 2),
    "e4m3": (4, 3), "e3m2": (3, 2), "e2m3": (2, 3), "e2m1": (2, 1),
}  # fmt: skip
WITH_INF = {"f32", "tf32", "bf16", "f16", "e5m2"}


@dataclass
class Element:
    """How the GPU program stores one format."""

    format: str
    k: int

    def __post_init__(self):
        self.exponent_bits, self.fraction_bits = FIELDS[self.format]
        self.word_bits = {"f32": 32, "tf32": 32, "bf16": 16, "f16": 16}.get(self.format, 8)
        # At k = 32 an e2m1 sits in the top of an e2m3, and the GPU reads the padding too.
        padded = self.format == "e2m1" and self.k == 32
        self.read_as = "e2m3" if padded else self.format
        self.offset = 2 if padded else 13 if self.format == "tf32" else 0
        self.sign = 1 << (self.exponent_bits + self.fraction_bits + self.offset)
        self.bias = (1 << (self.exponent_bits - 1)) - 1
        self.one = self.bias << (self.fraction_bits + self.offset)
        self.mask = {"e2m1": 0xF, "e2m3": 0x3F, "e3m2": 0x3F}.get(
            self.read_as, (1 << self.word_bits) - 1
        )

    def near_one(self, source, binades, count):
        highest = (1 << self.exponent_bits) - (2 if self.format in WITH_INF else 1)
        unused = ~(2 * self.sign - (1 << self.offset))
        words = []
        for _ in range(count):
            field = max(1, min(self.bias + source.randint(-binades, binades), highest))
            fraction = source.getrandbits(self.fraction_bits)
            if self.format == "e4m3" and field == highest:
                fraction &= 6  # Never NaN.
            word = ((field << self.fraction_bits) + fraction) << self.offset
            word += self.sign * source.getrandbits(1)
            words.append(word + (source.getrandbits(self.word_bits) & unused))
        return words


class Run:
    def __init__(self, row):
        self.gpu, self.digest, self.cases = row["gpu"], row["digest"], row["cases"]
        self.seed, self.tiles, self.steps = int(row["seed"]), int(row["tiles"]), int(row["steps"])
        self.name = f"{row['run']}/{row['form']}/{self.seed}"
        shape, *words = row["form"].split(".")
        self.m, self.n, self.k = map(int, shape[1:].replace("n", "k").split("k"))
        if self.cases == "gemm":
            self.m = self.n = 64
        self.d, self.a, self.b, self.c = (Element(w, self.k) for w in words if w in FIELDS)
        self.scale = words[-1] if words[-1].startswith("ue") else None
        self.scales_per_step = next((int(w[0]) for w in words if w in ("1x", "2x", "4x")), 0)

    def inputs(self):
        """Bit patterns by tile: a and b with K last, c, and any scales of a and b."""
        bulk, single = np.random.default_rng(self.seed), random.Random(self.seed)
        a, b, c, *scales = (self._scaled if self.scale else self._unscaled)(bulk, single)
        scale_mask = 0x7F if self.scale == "ue4m3" else 0xFF
        return a & self.a.mask, b & self.b.mask, c, *(s & scale_mask for s in scales)

    def _unscaled(self, bulk, single):
        directed = self._f16_ties() if self.cases == "ties" else self._f16_corners()
        drawn = 0 if self.cases == "ties" else self.tiles
        depth = self.k * self.steps
        elements = self.a, self.b, self.c
        arrays = []
        for element, shape in zip(
            elements, [(self.m, depth), (self.n, depth), (self.m, self.n)], strict=True
        ):
            words = bulk.integers(
                0, 2**element.word_bits, (drawn + len(directed), *shape), np.uint64
            )
            words[drawn:] = 0
            arrays.append(words.astype(np.uint32))

        first_near = drawn // 3 if self.cases == "gemm" else drawn // 2
        for tile in range(first_near, drawn):
            binades = 8 if self.cases == "gemm" and tile >= 2 * first_near else 2
            for array, element, extra in zip(arrays, elements, (0, 0, 1), strict=True):
                array[tile].flat = element.near_one(single, binades + extra, array[tile].size)

        a, b, c = arrays
        for tile, (products, addend) in enumerate(directed, drawn):
            for k, factors in enumerate(products):
                a[tile, 0, k], b[tile, 0, k] = (
                    0x7E01 if math.isnan(x) else np.float16(x).view(np.uint16) for x in factors
                )
            c[tile, 0, 0] = addend
        return arrays

    def _c_bits(self, value):
        return (
            np.float32(value).view(np.uint32)
            if self.c.format == "f32"
            else np.float16(value).view(np.uint16)
        )

    def _f16_corners(self):
        """Each is a list of products, and the bits of c."""
        if self.a.format != "f16" or self.cases == "gemm":
            return []
        corners = []
        if self.c.format == "f32":
            corners.append(
                ([(-(2**13), 2**10), (-0.5, 1), (-0.25, 1), (-0.125, 1)], self._c_bits(2**23))
            )
        corners.append(([(1025 / 2**22, 1027 / 2**22)], 0))
        if self.cases != "early":
            corners.append(([(2**-12, 2**-13), (2**-24, 2**-19)], 0))
        corners += [([(sign * 2**-15, 2**-15)], self._c_bits(-sign)) for sign in (1, -1)]
        corners += [([(1, 1), (-1, 1)], 0), ([], self._c_bits(-0.0)), ([], 1), ([(math.nan, 1)], 0)]
        return corners + [([(math.inf, 1), (-math.inf, 1)], 0), ([(math.inf, 0)], 0)]

    @staticmethod
    def _f16_ties():
        """A tie, alone and then with one smaller product, whose factors are normal or subnormal."""
        kinds = {"normal": (-14, 15), "subnormal": (-24, -15)}
        ties = []
        for products, place in [([(1, 1), (2**-5, 2**-6)], -11), ([(2**-12, 2**-13)], -25)]:
            ties.append((products, 0))
            for exponent in range(place - 1, place - 26, -1):
                for pair in ["normal normal", "normal subnormal", "subnormal subnormal"]:
                    (a_low, a_high), (b_low, b_high) = (kinds[kind] for kind in pair.split())
                    of_a = max(a_low, exponent - b_high)
                    if of_a <= min(a_high, exponent - b_low):
                        ties.append(([*products, (2.0**of_a, 2.0 ** (exponent - of_a))], 0))
        return ties

    def _scale_corners(self):
        """Each is the scale of a, that of b, the bits of c, and how many products are 1 * 1."""
        if self.scale == "ue8m0":
            return [
                (52, 52, 0, 64),
                (254, 254, 0, 64),
                (191, 192, 0, 1),
                (255, 127, 0, 64),
                (127, 127, 1, 64),
            ]
        odd_scales = [(0xB8, 0), (0x80, 0x3F800000), (0x7F, 0), (0xFF, 0), (0, 0x80000000)]
        return [(scale, 56, c, 64) for scale, c in odd_scales] + [(1, 3, 0, 64), (56, 56, 1, 64)]

    def _scaled(self, bulk, single):
        """But for gemm runs, a tile holds one instruction, and a chain is consecutive tiles."""
        whole = self.cases == "gemm"
        corners = [] if whole else self._scale_corners()
        count, steps = self.tiles + len(corners), self.steps if whole else 1
        blocks = self.scales_per_step * steps
        a = bulk.integers(0, 256, (count, self.m, self.k * steps), np.uint8)
        b = bulk.integers(0, 256, (count, self.n, self.k * steps), np.uint8)
        c = bulk.integers(0, 2**32, (count, self.m, self.n), np.uint64).astype(np.uint32)
        of_a = bulk.integers(0, 256, (count, self.m, blocks), np.uint8)
        of_b = bulk.integers(
            0, 256, (count, self.n, blocks) if whole else (count, blocks, self.n), np.uint8
        )

        third = self.tiles // 3
        for tile in range(third, self.tiles):
            for scales in of_a[tile], of_b[tile]:
                scales.flat = [self._scale_near_one(single) for _ in range(scales.size)]
        for tile in range(2 * third, self.tiles):
            a[tile].flat = self.a.near_one(single, 1, a[tile].size)
            b[tile].flat = self.b.near_one(single, 1, b[tile].size)
            values = [
                single.choice((-1, 1)) * math.ldexp(1 + single.random(), single.randint(-3, 3))
                for _ in range(c[tile].size)
            ]
            c[tile].flat = np.float32(values).view(np.uint32)
        if whole:
            return a, b, c, of_a, of_b

        of_b = of_b.swapaxes(1, 2)
        for tile, (first, second, addend, ones) in enumerate(corners, self.tiles):
            a[tile], b[tile], c[tile] = 0, 0, 0
            of_a[tile] = of_b[tile] = 127 if self.scale == "ue8m0" else 56
            of_a[tile, 0], of_b[tile, 0], c[tile, 0, 0] = first, second, addend
            a[tile, 0, :ones], b[tile, 0, :ones] = self.a.one, self.b.one
        a[-1, 0, self.k // 2 :] += self.a.sign  # The last one cancels.

        def chained(x):
            by_chain = x[: count - count % self.steps].reshape(-1, self.steps, *x.shape[1:])
            return by_chain.swapaxes(1, 2).reshape(len(by_chain), x.shape[1], -1)

        return chained(a), chained(b), chained(c)[..., : self.n], chained(of_a), chained(of_b)

    def _scale_near_one(self, single):
        if self.scale == "ue8m0":
            return single.randint(119, 135)
        return 128 * single.getrandbits(1) + single.randint(48, 72)


def read_runs():
    lines = Path(__file__).with_name("digests.tsv").read_text().splitlines()
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t")
    return [Run(row) for row in rows]
