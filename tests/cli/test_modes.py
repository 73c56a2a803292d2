"""--self_test, --prepare, --benchmark and --plan."""

import json
import re

import pytest
from support import toy


def test_the_self_test_passes_and_can_fail(project):
    assert "passed on cpu" in project.run("--self_test").stdout
    assert "the self-test failed" in project.run("--self_test", "--max_steps=5", status=1).stderr
    assert not project.train_dir.exists()


def test_prepare_reports_and_trains_nothing(project):
    toy.write_set(project.data_dir, "train", ["red cat", "", "sea " * 4, "sea " * 5, "dog " * 12])
    report = toy.last_json(project.run("--prepare", "--tokenizer=word"))
    assert (report["pairs_read"], report["pairs_kept"], sum(report["dropped"].values())) == (5, 4, 1)
    assert report["bucket_pairs"][:4] == [2, 1, 1, 0]
    assert report["vocab_size"] == 4 + 8
    assert not list(project.folder.rglob("*.safetensors"))
    project.train("--tokenizer=word", "--max_steps=1")
    assert toy.stored(project.train_dir / "best.safetensors")["run/corpus_hash"] == report["corpus_hash"]


def test_the_benchmark_counts_real_tokens_and_saves_nothing(project):
    toy.write_corpus(project.data_dir, lengths=[3])
    before = sorted(project.folder.rglob("*"))
    report = toy.last_json(project.train("--benchmark", "--data_dir=data", "--max_steps=12"))
    assert sorted(project.folder.rglob("*")) == before
    assert report["target_tokens_per_second"] == pytest.approx((3 + 1) * report["pairs_per_second"], rel=1e-2)
    assert report["device"] == "cpu"
    assert report["gflops"] > 0
    assert report["peak_rss_mib"] > report["peak_tensor_mib"] > 0
    project.train("--max_steps=1")
    assert report["parameters"] == len(toy.weights(project.train_dir / "best.safetensors"))


def test_the_benchmark_needs_no_corpus_but_a_named_one_must_exist(project, translate):
    flags = ("--benchmark", "--device=cpu", "--threads=1", "--size=8", "--vocab_size=300", "--max_steps=2")
    result = translate(*flags)
    assert "synthetic" in result.stderr
    assert toy.last_json(result)["pairs_per_second"] > 0
    project.run(*flags, "--data_dir=absent", status=1)


def test_a_plan_for_a_card_that_is_not_there(translate):
    tutorial = ("--size=1024", "--num_layers=3", "--from_vocab_size=40000", "--to_vocab_size=40000")
    result = translate(
        "--plan", "--device=cuda", *tutorial, "--memory_limit=3G", env={"TRANSLATE_CUDA_PLUGIN": "absent"}
    )
    plan = toy.last_json(result)
    assert plan["fits"]
    assert 16 * plan["parameters"] / 2**20 < plan["least_mib"] < plan["peak_mib"] <= plan["budget_mib"] == 3072
    for line in (
        r"weights +5\d\d\.\d MiB",
        r"gradients +5\d\d\.\d MiB",
        r"optimiser +10\d\d\.\d MiB",
        r"3 +40:50 +64 ",
        r"embedding with shape\[40000,1024\] f32",
        r"Largest --batch_size .*: \d+",
        r"Largest --size .*: \d+",
    ):
        assert re.search(line, result.stdout)


def test_the_plans_largest_size_and_batch_really_fit(project):
    limit = "--memory_limit=400K"
    plan = toy.last_json(project.train("--plan", limit))
    assert not list(project.folder.rglob("*.safetensors"))
    project.train(limit, f"--size={plan['largest_size']}", "--max_epochs=1")
    project.train(limit, f"--size={plan['largest_size'] + 4}", "--max_epochs=1", status=3)
    assert "OOM" not in project.train(limit, f"--batch_size={plan['largest_batch_size']}", "--max_epochs=1").stderr
    assert "OOM" in project.train(limit, "--batch_size=60", "--max_epochs=3").stderr


@pytest.mark.parametrize("kibibytes", range(340, 700, 30))
def test_the_plans_largest_batch_fits_however_it_groups_the_pairs(project, kibibytes):
    limit = f"--memory_limit={kibibytes}K"
    largest = toy.last_json(project.train("--plan", limit))["largest_batch_size"]
    assert "OOM" not in project.train(limit, f"--batch_size={largest}", "--max_epochs=1").stderr


def test_the_benchmark_accounts_for_all_of_a_steps_time(project):
    lines = project.train("--benchmark", "--max_steps=4", "--time_operations").stdout.splitlines()
    shares = {line[:22].strip(): float(line[22:].split("%")[0]) for line in lines if line.startswith("  ")}
    assert shares["recurrent_backward"] > 0 and min(shares.values()) >= 0
    assert sum(shares.values()) == pytest.approx(100, abs=1)
    assert json.loads(lines[-1])["steps"] == 2
