"""From keyword arguments to the recipe that the engine runs."""

import functools
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from . import _core
from ._arrays import is_narrow
from ._core import Error

QUERY_OPTIONS = ("type", "acc", "instruction", "k", "scale", "scale_block")
FACTORS = ("alpha", "beta", "scale_a", "scale_b")


def _toml_value(value: Any) -> str:
    return json.dumps(value.item() if hasattr(value, "item") else value, ensure_ascii=False)


class Model:
    """A custom model, by the keys of a model file with _ for -.

    Model(block=8, window=27) starts from nothing, and Model(gpu="b200", rounding="nearest-even")
    from that GPU's instruction. Formats that it leaves out come from the arrays.
    """

    def __init__(self, **keys: Any) -> None:
        self._keys = keys
        self._text = "".join(f"{json.dumps(k)} = {_toml_value(v)}\n" for k, v in keys.items())
        self._resolve({})

    @staticmethod
    def read(path: str | os.PathLike[str]) -> "Model":
        lines = (line.split(" = ") for line in _core.Model.read(path).to_toml().splitlines())
        return Model(**{key.replace("-", "_"): json.loads(value) for key, value in lines})

    def replace(self, **changes: Any) -> "Model":
        return Model(**{**self._keys, **changes})

    def to_toml(self) -> str:
        """With every parameter, for `tcemu --model`."""
        return self._resolve({}).to_toml()

    def _resolve(self, query: Mapping[str, str]) -> _core.Model:
        try:
            return _core.Model.parse(self._text, query)
        except Error as error:  # The user never saw the lines that it counts.
            message = str(error)
            raise Error(
                message.partition(": ")[2] if message.startswith("line ") else message
            ) from None

    def __repr__(self) -> str:
        return f"Model({', '.join(f'{key}={value!r}' for key, value in self._keys.items())})"


class Recipe:
    """A way to compute, fixed once: a name or a TOML file, and the options of matmul()."""

    def __init__(self, recipe: "str | os.PathLike[str] | Recipe" = "chain", **options: Any) -> None:
        self._core: _core.Recipe = choose_recipe({"recipe": recipe, **options})

    @staticmethod
    def _of(core: _core.Recipe) -> "Recipe":
        recipe = Recipe.__new__(Recipe)
        recipe._core = core
        return recipe

    @property
    def name(self) -> str:
        return self._core.name

    @property
    def architecture(self) -> str:
        return self._core.architecture

    def to_toml(self) -> str:
        """With every field, for `tcemu --recipe`."""
        return self._core.to_toml()

    def __reduce__(self) -> tuple[Any, ...]:
        return _parse_recipe, (self.to_toml(), self.name)

    def __repr__(self) -> str:
        formats = f"{self._core.formats[0]} into {self._core.out}"
        return f"<Recipe {self.name} on {self.architecture}, {formats}>"


def _parse_recipe(toml: str, name: str) -> Recipe:
    return Recipe._of(_core.Recipe.parse(toml).changed(None, {"name": name}))


def format_name(value: Any) -> str:
    """From a format's name, or from a dtype of NumPy, ml_dtypes or torch."""
    text = getattr(value, "__name__", str(value))
    return _core.format_name(text.removeprefix("torch.").removesuffix("_x2").strip())


def _pair(value: Any) -> tuple[str, str]:
    items = value.split(",") if isinstance(value, str) else value
    items = items if isinstance(items, list | tuple) else [items]
    if len(items) not in (1, 2):
        raise Error(f"{value!r} is neither one format nor two")
    return format_name(items[0]), format_name(items[-1])


def take_query(options: dict[str, Any]) -> dict[str, str]:
    """Removes the options that choose an instruction, and returns them as a model file's keys."""
    given = {key: value for key in QUERY_OPTIONS if (value := options.pop(key, None)) is not None}
    query = {}
    if "type" in given:
        query["a"], query["b"] = _pair(given.pop("type"))
    if "acc" in given:
        query["c"], query["d"] = _pair(given.pop("acc"))
    return query | {key.replace("_", "-"): str(value) for key, value in given.items()}


def _field_text(key: str, value: Any) -> str:
    if key in ("out", "partials", "reduce_in", "source") and value != "out":
        return format_name(value)
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bool | list | tuple):
        return _toml_value(value)
    return str(value)


def _take_fields(options: dict[str, Any]) -> dict[str, str]:
    if options.pop("fast_accum", False):
        options["promote"] = 0
    if "convert" in options:
        options["rounding"] = options.pop("convert")
    return {key: _field_text(key, value) for key, value in options.items() if value is not None}


def _query_of_dtypes(formats: tuple[str, str]) -> dict[str, str]:
    a, b = ("tf32" if format == "f32" else format for format in formats)
    if a != b and not (is_narrow(a) and is_narrow(b)):
        raise Error(f"a is {formats[0]} but b is {formats[1]}: say which to use, as in type='{a}'")
    return {"a": a, "b": b}


def _starting_recipe(name: Any, gpu: str | None, query: Mapping[str, str]) -> _core.Recipe:
    if isinstance(name, os.PathLike) or name.endswith(".toml"):
        return _core.Recipe.read(name, gpu or "", query)
    if name == "chain":
        return _core.Recipe.chain(_core.Model.find(gpu or "h100", query))
    return _core.Recipe.find(name, gpu or "h100", query)


def _build(
    name: Any,
    gpu: str | None,
    model: Model | None,
    query_items: tuple[tuple[str, str], ...],
    field_items: tuple[tuple[str, str], ...],
    formats: tuple[str, str] | None,
    quantized: bool,
) -> _core.Recipe:
    query, fields = dict(query_items), dict(field_items)
    from_dtypes = formats is not None and "a" not in query and not (model and "a" in model._keys)
    if name == "chain":
        query |= _query_of_dtypes(formats) if formats and from_dtypes else {}
        recipe = (
            _core.Recipe.chain(model._resolve(query))
            if model
            else _starting_recipe(name, gpu, query)
        )
        if any(key in fields for key in FACTORS):
            fields.setdefault("epilogue", "fma-alpha")
        return recipe.changed(None, fields)

    gpu = model._keys.get("gpu", gpu) if model else gpu
    recipe = _starting_recipe(name, gpu, query)
    # A recipe that quantises or splits its inputs, or is for another type, converts floats itself.
    if formats and from_dtypes and (quantized or not recipe.prepares) and recipe.name != "custom":
        try:
            recipe = _starting_recipe(name, gpu, query | _query_of_dtypes(formats))
        except Error:
            if quantized or all(map(is_narrow, formats)) and recipe.name != "fp32":
                raise
    if model is None:
        return recipe.changed(None, fields)
    scale, block = recipe.block_scale
    own = dict(zip("abcd", recipe.formats, strict=True))
    own |= {"scale": scale, "scale-block": str(block)} if block else {}
    return recipe.changed(model._resolve(own | query), fields)


_build_cached = functools.lru_cache(maxsize=256)(_build)


def choose_recipe(
    options: Mapping[str, Any], formats: tuple[str, str] | None = None, quantized: bool = False
) -> _core.Recipe:
    """`formats` are those of the arrays, which stand in for a missing `type`."""
    rest = dict(options)
    name, gpu, model = (
        rest.pop("recipe", None) or "chain",
        rest.pop("gpu", None),
        rest.pop("model", None),
    )
    query, fields = take_query(rest), _take_fields(rest)
    if isinstance(name, Recipe):
        if query or gpu or model:
            raise Error("a Recipe has its GPU and instruction already; give them when making it")
        return name._core.changed(None, fields) if fields else name._core
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f"recipe must be a name, a path or a Recipe, not {type(name).__name__}")
    if model is not None and not isinstance(model, Model):
        model = Model.read(model)
    is_file = not isinstance(name, str) or name.endswith(".toml")  # It may change between calls.
    build: Callable[..., _core.Recipe] = _build if is_file else _build_cached
    return build(name, gpu, model, tuple(query.items()), tuple(fields.items()), formats, quantized)
