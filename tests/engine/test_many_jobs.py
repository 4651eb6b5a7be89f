import subprocess

from tests.support import SCRIPT, hepclass, invoke, invoke_json, results_in


def test_eight_jobs_share_a_fresh_folder(undisturbed, tmp_path):
    shares = [["--model", "bdt", "--fold", str(fold)] for fold in (3, 0, 4, 1, 2, 3)]
    shares += [["--model", "fisher"], ["--fold", "1"]]
    command = [SCRIPT, "train", undisturbed.config, "-o", tmp_path, "--quiet"]
    jobs = [subprocess.Popen([*command, *share], stdout=subprocess.DEVNULL) for share in shares]
    assert [job.wait(timeout=300) for job in jobs] == [0] * 8

    results = results_in(tmp_path)
    for name in ("bdt", "fisher"):
        for file in (f"models/{name}.hepclass", f"scores/{name}.parquet"):
            assert results[file] == undisturbed.results[file]


def test_the_model_file_appears_with_the_last_fold(undisturbed, tmp_path):
    common = [undisturbed.config, "-o", tmp_path, "--model", "fisher"]
    summary = invoke_json("train", *common, *(f"--fold={fold}" for fold in (4, 0, 1, 3)))
    assert summary["models"]["fisher"]["waiting_for"] == [2]
    assert not (tmp_path / "models").exists()
    assert "hepclass train" in invoke("roc", *common, expect=2).stderr

    invoke("train", *common, "--fold", 2)
    assert (tmp_path / "models/fisher.hepclass").exists()
    assert "0 to 4" in invoke("train", *common, "--fold", 5, expect=2).stderr


def test_threads_change_no_result(undisturbed, tmp_path):
    hepclass("run", undisturbed.config, "-o", tmp_path, "--no-plots", "--threads", 3)
    assert results_in(tmp_path) == undisturbed.results
