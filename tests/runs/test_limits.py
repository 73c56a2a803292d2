"""Training within a budget of memory."""

import re
import shlex

import pytest
from support import toy

OOM = (
    r"OOM when allocating tensor [\w/]+ with shape\[\d+,\d+\] \w+ \([\d.]+ \w+\)\n  budget: .*\n  held by: .*\n  next: "
)


def most_pieces(result):
    return max(map(int, re.findall(r"in (\d+) micro-batches", result.stderr)), default=1)


def test_micro_batches_give_the_unlimited_runs_weights(project):
    run = ("--batch_size=16", "--max_steps=50", "--tokenizer=word")
    least = toy.last_json(project.train(*run, "--plan"))["least_mib"]
    limited = project.train(*run, f"--memory_limit={int(least * 2**20) + 12000}")
    project.train(*run, "--train_dir=free")
    assert most_pieces(limited) >= 4
    assert len(re.findall(OOM, limited.stderr)) == limited.stderr.count("OOM") == 1
    assert toy.distance(toy.checkpoint(project.train_dir, 50), toy.checkpoint(project.folder / "free", 50)) < 1e-4
    (record,), (free,) = toy.metrics(project.train_dir), toy.metrics(project.folder / "free")
    assert record["epoch"] == free["epoch"]
    assert record["dev_perplexity"] == pytest.approx(free["dev_perplexity"], rel=1e-4)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_budget_that_is_one_byte_short_is_refused_with_a_tensors_name(project, optimizer):
    run = (f"--optimizer={optimizer}", "--max_steps=1")
    least = toy.last_json(project.train(*run, "--plan"))["least_mib"]
    assert re.search(OOM, project.train(*run, f"--memory_limit={round(least * 2**20) - 1}", status=3).stderr)


def test_the_loss_is_cut_first_and_only_in_the_bucket_that_needs_it(project):
    toy.write_corpus(project.data_dir, lengths=[2, 30])
    run = ("--batch_size=16", "--max_epochs=1")
    peak = toy.last_json(project.train(*run, "--plan"))["peak_mib"]
    result = project.train(*run, f"--memory_limit={int(peak * 2**20) - 1}")
    assert re.findall(r"bucket (\d) runs (\w+ \w+ \w+)", result.stderr) == [("3", "with the loss")]


@pytest.mark.parametrize(
    "shape",
    [
        "",
        "--size=4",
        "--size=100 --num_heads=5",
        "--size=64 --threads=3",
        "--num_layers=4",
        "--cell=lstm --size=32",
        "--optimizer=sgd",
        "--batch_size=3",
        "--batch_size=40",
        "--tokenizer=word --from_vocab_size=8 --to_vocab_size=10",
    ],
)
def test_the_planned_peak_is_the_measured_one(project, shape):
    toy.write_corpus(project.data_dir, pairs=30, lengths=[2, 3, 7, 12, 30])
    run = ("--data_dir=data", "--max_steps=30", *shape.split())
    planned = toy.last_json(project.train(*run, "--plan"))["peak_mib"]
    assert toy.last_json(project.train(*run, "--benchmark"))["peak_tensor_mib"] == pytest.approx(planned, rel=0.05)


def test_an_unset_size_shrinks_to_fit_and_stays_so(project):
    limit = "--memory_limit=1M"
    result = project.run(limit, "--max_steps=1")
    size, layers = re.search(r"shrinks to .* --size=(\d+) --num_layers=(\d+)", result.stderr).groups()
    assert re.search(OOM, result.stderr)
    shape = f"Creating {layers} layers of {size} units.\n"
    assert result.stdout.startswith(shape)
    project.run(limit, "--train_dir=larger", f"--size={int(size) + 4}", f"--num_layers={layers}", status=3)
    assert project.run("--max_steps=2").stdout.startswith(shape + "Reading")


def test_the_same_command_with_auto_shrink_resumes(project):
    run = ("--size=512", "--memory_limit=1M", "--auto_shrink")
    assert "shrinks" in project.train(*run, "--max_steps=1").stderr
    assert "ckpt-1" in project.train(*run, "--max_steps=2").stdout


def run_advised(project, refused):
    """Runs the command on the last line of a refusal."""
    assert re.search(OOM, refused.stderr)
    program, *flags = shlex.split(refused.stderr.splitlines()[-1])
    assert program == "translate"
    return project.runner([project.build / program, *flags], cwd=project.folder)


@pytest.mark.parametrize("limit", ["2K", "100K", "1M"])
def test_exit_3_comes_with_a_command_that_fits(project, limit):
    flags = ("--size=64", "--num_layers=3", "--train_dir=it's here", "--max_epochs=1", f"--memory_limit={limit}")
    advised = run_advised(project, project.train(*flags, status=3))
    assert advised.returncode == 0, advised.stderr
    assert (project.folder / "it's here/best.safetensors").exists()


def test_a_resumed_model_never_shrinks(project):
    project.train("--size=32", "--max_steps=1")
    before = toy.contents(project.train_dir)
    refused = project.run("--memory_limit=200K", "--auto_shrink", "--max_steps=2", status=3)
    assert toy.contents(project.train_dir) == before
    assert run_advised(project, refused).stdout.startswith("Creating 1 layers of 32 units.\nReading")


def test_ulimit_v_is_part_of_the_budget(project):
    if b"__asan_init" in (project.build / "translate").read_bytes():
        pytest.skip("the sanitizer needs the whole address space")
    limited = {"prefix": ["prlimit", f"--as={260 << 20}"]}
    run = ("--size=2048", "--max_steps=1")
    assert "set by ulimit -v" in project.train(*run, status=3, **limited).stderr
    assert toy.printed_steps(project.train(*run, "--auto_shrink", **limited).stdout) == [1]
