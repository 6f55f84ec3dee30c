import json

import numpy as np
from numpy.testing import assert_array_equal


def flags_of(job):
    """What is known of a recorded GEMM without knowing its kernel."""
    flags = f"--bits --type {job['a']},{job['b']} --out {job['out']}"
    for key in ["scale_a", "scale_b", "scale_result"]:
        if job.get(key) is not None:
            flags += f" --{key.replace('_', '-')} {job[key]!r}"
    return flags


def jobs(recordings):
    paths = sorted(recordings("gemms").rglob("job.json"))
    assert paths
    return [(path.parent, json.loads(path.read_text())) for path in paths]


def test_every_recorded_gemm_matches(tcemu, recordings):
    for folder, job in jobs(recordings):
        kernel = f"--split-k {job['splits']}" + " --fast-accum" * job["fast_accum"]
        command = f"gemm --gpu {job['gpu']} --recipe cublas-fp8 {flags_of(job)} {kernel} -o d.npy"
        tcemu.ok(command, folder / "a.npy", folder / "b.npy")
        assert_array_equal(np.load("d.npy"), np.load(folder / "d.npy"), folder.name, strict=True)


def test_every_recorded_gemm_is_identified(tcemu, recordings):
    for folder, job in jobs(recordings):
        found = tcemu.json(f"identify {flags_of(job)}", *(folder / f"{x}.npy" for x in "abd"))
        keys = ["architecture", "recipe", "split_k", "promote"]
        recorded = ["hopper", "cublas-fp8", job["splits"], 0 if job["fast_accum"] else 128]
        assert recorded in [[match[key] for key in keys] for match in found["matches"]], folder.name
