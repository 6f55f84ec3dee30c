import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

Matrix: TypeAlias = tuple[NDArray[Any], str]
Inputs: TypeAlias = tuple[
    Matrix | QuantizedTensor, Matrix | QuantizedTensor, Matrix | None, Matrix | None
]
Keys: TypeAlias = Mapping[str, str]
Path: TypeAlias = str | os.PathLike[str]

__version__: str

class Error(ValueError): ...

class Model:
    @staticmethod
    def find(gpu: str, keys: Keys, /) -> Model: ...
    @staticmethod
    def parse(toml: str, keys: Keys, /) -> Model: ...
    @staticmethod
    def read(path: Path, /) -> Model: ...
    def to_toml(self) -> str: ...

class Recipe:
    name: str
    architecture: str
    evidence: str
    formats: tuple[str, str, str, str]
    block_scale: tuple[str, int]
    out: str
    c_is_accumulator: bool
    prepares: bool
    lines_together: tuple[int, int]
    @staticmethod
    def chain(model: Model, /) -> Recipe: ...
    @staticmethod
    def find(name: str, gpu: str, keys: Keys, /) -> Recipe: ...
    @staticmethod
    def read(path: Path, gpu: str, keys: Keys, /) -> Recipe: ...
    @staticmethod
    def parse(toml: str, /) -> Recipe: ...
    def changed(self, model: Model | None, fields: Keys) -> Recipe: ...
    def to_toml(self) -> str: ...

class QuantizedTensor:
    rows: int
    cols: int
    global_scale: float
    block: tuple[int, int]
    format: str
    scale_format: str
    @staticmethod
    def from_state(state: tuple[Any, ...], /) -> QuantizedTensor: ...
    @staticmethod
    def quantize(
        x: Matrix,
        quantizer: str,
        format: str | None,
        block: tuple[int, int] | None,
        power_of_two: bool | None,
        threads: int,
    ) -> QuantizedTensor: ...
    @staticmethod
    def read(path: Path, name: str, /) -> QuantizedTensor: ...
    def state(self) -> tuple[Any, ...]: ...
    def write(self, path: Path, name: str, /) -> None: ...
    def with_layout(self, layout: str, /) -> QuantizedTensor: ...
    def dequantize(self, out: Matrix, /) -> None: ...

class Prepared:
    def __init__(self, recipe: Recipe, inputs: Inputs, threads: int, /) -> None: ...
    def gemm(self, recipe: Recipe, inputs: Inputs, d: Matrix, threads: int, /) -> None: ...

class Report:
    def to_text(self) -> str: ...
    def to_json(self) -> str: ...

class Explanation(Report): ...
class Differences(Report): ...

class Identification(Report):
    def recipes(self) -> list[Recipe]: ...

class Comparison(Report):
    def to_csv(self) -> str: ...
    def to_svg(self, title: str, /) -> str: ...

def format_name(text: str, /) -> str: ...
def recipe_names() -> list[str]: ...
def gemm(recipe: Recipe, inputs: Inputs, d: Matrix, threads: int, /) -> None: ...
def scaled_gemm(
    recipe: Recipe, inputs: Inputs, scale_a: Matrix, scale_b: Matrix, d: Matrix, threads: int, /
) -> None: ...
def explain(recipe: Recipe, inputs: Inputs, row: int, col: int, blocks: int, /) -> Explanation: ...
def compare(
    recipes: Sequence[Recipe],
    inputs: Inputs,
    depths: Sequence[int],
    promotions: Sequence[int],
    sample: int,
    seed: int,
    threads: int,
    /,
) -> Comparison: ...
def find_differences(
    recipe: Recipe, inputs: Inputs, observed: Matrix, sample: int, seed: int, threads: int, /
) -> Differences: ...
def identify(
    inputs: Inputs,
    observed: Matrix,
    gpu: str,
    keys: Keys,
    factors: Sequence[float],
    max_split_k: int,
    threads: int,
    /,
) -> Identification: ...
def identify_vectors(path: Path, /) -> Identification: ...
