import random
import resource
import shutil
import signal
import subprocess
import time

import pytest

from tests.support import SCRIPT, hepclass, invoke, results_in

EARLIER = ("--set", "data.selection=x1 > -1")


@pytest.fixture(scope="module")
def earlier(undisturbed, tmp_path_factory):
    """The complete results of another selection."""
    folder = tmp_path_factory.mktemp("earlier")
    invoke("run", undisturbed.config, "--no-plots", "-o", folder, *EARLIER)
    return folder


def assert_old_or_new(folder, old, new):
    for name, digest in results_in(folder).items():
        assert digest in (old.get(name), new.get(name)), name


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 50))]
)
def test_a_killed_run_resumes_to_the_same_results(undisturbed, earlier, tmp_path, seed):
    out, draw = tmp_path / "out", random.Random(seed)
    if seed % 2:
        shutil.copytree(earlier, out)
    command = ["run", undisturbed.config, "--no-plots", "-o", out]
    with subprocess.Popen([SCRIPT, *command, "--quiet"], stdout=subprocess.DEVNULL) as job:
        time.sleep(draw.uniform(0.1, 0.9) * undisturbed.seconds)
        job.send_signal(draw.choice([signal.SIGKILL, signal.SIGTERM]))
    assert_old_or_new(out, results_in(earlier), undisturbed.results)

    kept = {} if seed % 2 else finished_folds(out)
    hepclass(*command, timeout=300)
    assert results_in(out) == undisturbed.results
    assert kept.items() <= finished_folds(out).items()


def finished_folds(out):
    manifests = (out / ".hepclass").glob("fold-*.json")
    return {
        path.name: path.stat().st_mtime_ns
        for path in manifests
        if '"fingerprint": null' not in path.read_text()
    }


def test_no_room_to_write_leaves_the_old_results(undisturbed, earlier, tmp_path):
    out = shutil.copytree(earlier, tmp_path / "out")
    command = ["run", undisturbed.config, "--no-plots", "-o", out]

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    failed = hepclass(*command, expect=1, preexec_fn=limit_file_size)
    assert "File too large" in failed.stderr
    assert results_in(out) == results_in(earlier)
    invoke(*command)
    assert results_in(out) == undisturbed.results
