"""A generator's log-probabilities against its trainer's, on distilgpt2. See rollouts.md."""

import argparse
import contextlib
import time
from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

import tcemu
from tcemu.torch import emulate

PROMPTS = ["The history of computing", "Once upon a time,", "The weather today", "In mathematics,"]

# The recipe is for the blocks' linear layers. Attention and the output layer take bf16.
SIDES: dict[str, dict[str, Any]] = {
    "H100 BF16": {"gpu": "h100"},
    "A100 BF16": {"gpu": "a100"},
    "H100 FP8 (NeMo RL)": {"gpu": "h100", "recipe": "fp8-block-nemo-rl"},
    "H100 FP8 (TE)": {
        "gpu": "h100",
        "recipe": "fp8-block-te",
        "quantize_a.power_of_two": False,
        "quantize_b.power_of_two": False,
    },
    "H100 BF16, FP8 KV": {"gpu": "h100", "fp8_cache": True},
    "B200 NVFP4": {"gpu": "b200", "recipe": "nvfp4"},
    "B200 NVFP4, 8 ways": {
        "gpu": "b200",
        "recipe": "nvfp4",
        "split_k": 8,
        "grain": 16,
        "scale_partials": True,
        "partials": "bf16",
        "reduce_in": "bf16",
    },
}
PAIRS = [  # The generator, and the trainer.
    ("A100 BF16", "H100 BF16"),
    ("H100 FP8 (NeMo RL)", "H100 BF16"),
    ("H100 FP8 (NeMo RL)", "H100 FP8 (TE)"),
    ("H100 BF16, FP8 KV", "H100 BF16"),
    ("B200 NVFP4, 8 ways", "H100 BF16"),
    ("B200 NVFP4, 8 ways", "B200 NVFP4"),
]


def round_keys_and_values(_module: Any, _inputs: Any, qkv: Tensor) -> Tensor:
    query, rest = qkv.tensor_split([qkv.size(-1) // 3], -1)
    return torch.cat([query, rest.to(torch.float8_e4m3fn).to(qkv.dtype)], -1)


@contextlib.contextmanager
def running_as(model: Any, gpu: str, fp8_cache: bool = False, **options: Any) -> Iterator[None]:
    blocks = model.transformer.h
    with contextlib.ExitStack() as stack:
        for block in blocks if fp8_cache else []:
            stack.enter_context(block.attn.c_attn.register_forward_hook(round_keys_and_values))
        stack.enter_context(emulate(gpu, modules={type(blocks[0].mlp.c_fc): options}))
        yield


def log_probabilities(model: Any, side: dict[str, Any], tokens: Tensor, prompt: int) -> Tensor:
    with running_as(model, **side):
        hidden = model.transformer(tokens).last_hidden_state[0, prompt - 1 : -1]
    # The logits stay in f32. GPT-2's are so large that rounding them to bf16 would hide the rest.
    logits = tcemu.matmul(hidden, model.lm_head.weight.T, gpu=side["gpu"])
    chosen: Tensor = logits.log_softmax(-1).gather(1, tokens[0, prompt:, None])
    return chosen[:, 0]


def best_time(model: Any, tokens: Tensor) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        model(tokens)
        times.append(time.perf_counter() - start)
    return min(times)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="one short text")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a hub name or a folder")
    parser.add_argument("--plot", default="rollouts.png")
    arguments = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32).eval()

    torch.manual_seed(1)
    length, texts = 16 if arguments.small else 128, []
    for prompt in PROMPTS[:1] if arguments.small else 2 * PROMPTS:
        start = tokenizer(prompt, return_tensors="pt")
        tokens = model.generate(
            **start,
            do_sample=True,
            top_k=0,
            min_length=length,
            max_length=length,
            pad_token_id=tokenizer.eos_token_id,
        )
        texts.append((tokens, start.input_ids.size(1)))

    model = model.bfloat16()
    scores = {}
    for name, options in SIDES.items():
        scores[name] = torch.cat([log_probabilities(model, options, *text) for text in texts])

    print(
        "| Generator | Trainer | Mean gap | Largest gap | Ratios, 1% to 99% | Beyond 0.8 to 1.2 |"
    )
    print("|---" * 6 + "|")
    figure, axes = plt.subplots(figsize=(9, 4.5), layout="constrained")
    for generator, trainer in PAIRS:
        gaps = scores[trainer] - scores[generator]
        low, high = gaps.exp().quantile(torch.tensor([0.01, 0.99]))
        clipped = ((gaps.exp() - 1).abs() > 0.2).float().mean()
        print(
            f"| {generator} | {trainer} | {gaps.abs().mean():.3f} | {gaps.abs().max():.2f} | "
            f"{low:.2f} to {high:.2f} | {clipped:.1%} |"
        )
        axes.ecdf(gaps.abs().clamp(min=1e-4), label=f"{generator} against {trainer}")
    axes.set(xscale="log", xlabel="|gap in log-probability|", ylabel="share of tokens below")
    axes.legend(fontsize=8)
    figure.savefig(arguments.plot, dpi=80)

    if not arguments.small:
        plain = best_time(model.float(), texts[0][0])
        for type in ["tf32", "bf16"]:
            with emulate("h100", type=type):
                ratio = best_time(model, texts[0][0]) / plain
            print(f"\nA pass as H100 {type} takes {ratio:.1f} times the plain f32 pass.")


if __name__ == "__main__":
    main()
