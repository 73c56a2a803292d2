#!/usr/bin/env python3
"""Times Marian's training of its recurrent model, `s2s`, on translate's tokens. The last line is JSON.

At its default depth, a bidirectional GRU and a conditional one, that model has an eighth more parameters than
translate's two layers of the same size. Needs the package pymarian.
"""

import argparse
import json
import re
import resource
import sys
import tempfile
from collections import Counter
from pathlib import Path

from program import BUILD, output_of, text_of, tokens_of

WARM_UP_STEPS = 5
REPORT = re.compile(r"Up\. \d+ : .* : Time ([\d.]+)s : ([\d.]+) words/s")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", type=Path, default=BUILD / "translate")
    parser.add_argument("--data", type=Path, required=True, help="a folder with train.* to train on")
    defaults = {"source": "en", "target": "fr", "size": 256, "vocab_size": 4000, "batch_size": 64, "dropout": 0.1}
    for name, default in {**defaults, "threads": 2, "steps": 25}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    if options.steps <= WARM_UP_STEPS or options.steps % WARM_UP_STEPS:
        parser.error(f"--steps must be a multiple of {WARM_UP_STEPS} and above it, as that many only warm up")
    return options


def write_corpus(options: argparse.Namespace, folder: Path) -> None:
    """As `source`, `target` and `vocabulary.txt`, with a number for each token."""
    flags = [f"--source_lang={options.source}", f"--target_lang={options.target}", f"--data_dir={options.data}"]
    flags += [f"--vocab_size={options.vocab_size}", "--size=4", "--max_steps=1", "--max_output_length=1"]
    output_of([options.program, *flags, f"--train_dir={folder}"])
    counts: Counter[str] = Counter()
    sides = {}
    for side in ("source", "target"):
        text = text_of(options.data / f"train.{getattr(options, side)}")
        sides[side] = tokens_of(options.program, folder / "best.safetensors", side, text)
        counts.update(token for line in sides[side] for token in line)
    numbers = {token: str(number) for number, (token, _) in enumerate(counts.most_common())}
    for side, lines in sides.items():
        (folder / side).write_text("".join(" ".join(numbers[token] for token in line) + "\n" for line in lines))
    (folder / "vocabulary.txt").write_text("\n".join(["</s>", "<unk>", *numbers.values(), ""]))


def train(options: argparse.Namespace, folder: Path) -> str:
    """Returns Marian's log. Each of its threads takes its own share of a batch."""
    flags = f"""--type s2s --dim-emb {options.size} --dim-rnn {options.size} --tied-embeddings-all
        --dropout-rnn {options.dropout} --label-smoothing 0.1 --clip-norm 1 --cost-type ce-mean-words --max-length 256
        --mini-batch {options.batch_size} --maxi-batch 100 --cpu-threads {options.threads} --sync-sgd --workspace 256
        --after {options.steps}u --disp-freq {WARM_UP_STEPS} --seed 1 --shuffle-in-ram"""
    files: list[str | Path] = ["--train-sets", folder / "source", folder / "target", "--log", folder / "log"]
    files += ["--vocabs", folder / "vocabulary.txt", folder / "vocabulary.txt", "--model", folder / "model.npz"]
    output_of([sys.executable, "-m", "pymarian", "train", *flags.split(), *files])
    return (folder / "log").read_text()


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(options, Path(folder))
        log = train(options, Path(folder))
    reports = [(float(seconds), float(speed)) for seconds, speed in REPORT.findall(log)]
    if len(reports) != options.steps // WARM_UP_STEPS:
        sys.exit(f"Marian's log does not have a line for every {WARM_UP_STEPS} updates:\n{log}")
    speed = sum(seconds * speed for seconds, speed in reports[1:]) / sum(seconds for seconds, _ in reports[1:])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(json.dumps({"target_tokens_per_second": speed, "peak_rss_mib": peak}))


if __name__ == "__main__":
    main()
