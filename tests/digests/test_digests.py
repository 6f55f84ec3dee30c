"""The models against real GPUs, with no GPU and no download. TCEMU_DIGESTS=all runs every one."""

import hashlib
import os

import pytest
from runs import read_runs

import tcemu

RUNS = read_runs()
ONE_OF_EACH_KIND = {
    run.name: run
    for key in ["gpu", "cases", "scale"]
    for run in {getattr(run, key): run for run in RUNS}.values()
}.values()
CHOSEN = RUNS if os.environ.get("TCEMU_DIGESTS") == "all" else list(ONE_OF_EACH_KIND)


def test_no_run_is_missing():
    assert len(RUNS) == 66


@pytest.mark.parametrize("run", CHOSEN, ids=lambda run: run.name)
def test_the_output_hashes_to_the_gpus(run):
    a, b, c, *scales = run.inputs()
    options = {"type": (run.a.read_as, run.b.read_as), "acc": (run.c.format, run.d.format)}
    if scales:
        options["block_scales"] = scales[0], scales[1].swapaxes(1, 2)
        options |= {"scale": run.scale, "scale_block": run.k // run.scales_per_step}
    d = tcemu.matmul(
        a, b.swapaxes(1, 2), c, run.gpu, instruction="mma", k=run.k, bits=True, **options
    )
    assert hashlib.sha256(d.astype(d.dtype.newbyteorder("<")).tobytes()).hexdigest() == run.digest
