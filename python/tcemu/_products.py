"""matmul and dot."""

import sys
from typing import Any

import numpy as np

from . import _core
from ._arrays import Patterns, patterns, storage_format, to_array, unsigned_type
from ._core import Error
from ._operands import Operands
from ._recipes import QUERY_OPTIONS, choose_recipe


def _is_dask(x: object) -> bool:
    return "dask.array" in sys.modules and isinstance(x, sys.modules["dask.array"].Array)


def empty_result(x: Operands, recipe: _core.Recipe, bits: bool = False) -> "_core.Matrix":
    format = recipe.out if bits else storage_format(recipe.out, x.like)
    return np.empty((x.batches, x.rows, x.cols), unsigned_type(format)), format


def as_result(x: Operands, d: "_core.Matrix", bits: bool = False) -> Any:
    return to_array(Patterns(d[0].reshape(x.shape), d[1]), x.like, bits)


def matmul(
    a: Any,
    b: Any,
    c: Any = None,
    gpu: str | None = None,
    *,
    bias: Any = None,
    block_scales: tuple[Any, Any] | None = None,
    bits: bool = False,
    threads: int = 0,
    **options: Any,
) -> Any:
    """a @ b + c, with the bits that `gpu` gives. The default is "h100".

    a and b are NumPy, torch or Dask arrays, or quantised tensors, and broadcast as in numpy.matmul.
    Their dtype chooses the instruction, unless `type` does. The options are those of `tcemu gemm`,
    with _ for -: type, acc, instruction, k, model, recipe, convert, out, split_k, alpha, and any
    other field of a recipe. docs/python.md lists them.
    """
    options["gpu"] = gpu
    if any(map(_is_dask, (a, b, c, bias))):
        from ._dask import split_product

        if block_scales is not None or bits:
            raise Error("Dask arrays go with neither block_scales nor bits")
        return split_product(a, b, c, bias, threads, options)

    if block_scales is not None:
        scales = [
            patterns(s, "a scale", -1, options.get("scale") if bits else None) for s in block_scales
        ]
        options.setdefault("scale", "ue8m0" if scales[0].format == "ue8m0" else "ue4m3")
        others = set(options) - {"gpu", "model", "convert", "overflow", *QUERY_OPTIONS}
        if others or bias is not None:
            raise Error("block_scales go with one plain chain; for more, use a QuantizedTensor")
    fixed = choose_recipe(options) if bits else None
    x = Operands(a, b, c, bias, fixed)
    recipe = fixed or x.recipe(options)
    d = empty_result(x, recipe, bits)
    if block_scales is None:
        _core.gemm(recipe, x.inputs(), d, threads)
    else:
        of_a, of_b = (
            x.like_factor(Patterns(s.bits, "ue4m3" if s.format == "e4m3" else s.format), what)
            for s, what in zip(scales, "ab", strict=True)
        )
        _core.scaled_gemm(recipe, x.inputs(), of_a, of_b, d, threads)
    return as_result(x, d, bits)


def dot(a: Any, b: Any, c: Any = None, gpu: str | None = None, **options: Any) -> Any:
    """The dot products along the last axis, whose others broadcast. Options are as for matmul().

    Lists of Python numbers are rounded to f16, unless `type` says otherwise.
    """

    def with_axes(x: Any, *axes: Any) -> Any:
        if hasattr(x, "dtype"):
            return x[(..., *axes)]
        return np.asarray(x)[(..., *axes)].tolist()

    if np.ndim(a) == 0 or np.ndim(b) == 0:
        raise Error("a and b must be vectors, not single values")
    if np.ndim(a) == np.ndim(b) == 1:
        return matmul(a, b, c, gpu, **options)
    row, column = (None, slice(None)), (slice(None), None)
    if (scales := options.get("block_scales")) is not None:
        options["block_scales"] = with_axes(scales[0], *row), with_axes(scales[1], *column)
    if options.get("bias") is not None:
        options["bias"] = with_axes(options["bias"], None, None)
    c = None if c is None else with_axes(c, None, None)
    return matmul(with_axes(a, *row), with_axes(b, *column), c, gpu, **options)[..., 0, 0]
