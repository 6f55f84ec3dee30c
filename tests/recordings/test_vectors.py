import pytest


@pytest.mark.parametrize(("name", "pattern"), [("vectors", "*.tcv"), ("paper-layout", "d_*.txt")])
def test_every_recorded_dot_product_matches(tcemu, recordings, name, pattern):
    folder = recordings(name)
    summary = tcemu.ok("verify", folder).stdout.splitlines()[-1]
    assert summary.startswith(f"{len(list(folder.rglob(pattern)))} files, ")
    assert summary.endswith(", 0 mismatches")
