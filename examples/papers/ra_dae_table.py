"""
RA-DAE: Table 3
===============

One column of Table 3 in Ganegedara, Ott and Ramos (2016), beside their figures: the local and
global error of SDAE, MI-DAE and RA-DAE with one and three layers. Always-Pool, which the paper
lacks, is RA-DAE without Q-learning, growing or merging.

MNIST-rot-back is rebuilt from MNIST, so ``--data`` then names an MNIST file. Processes with
different ``--models`` or ``--depths`` may share one output folder.
"""

import csv
from pathlib import Path

import numpy as np
from _common import make_parser
from _ra_dae import MODELS, Experiment, Run, add_options, last_quarter, load_dataset, sizes

# The paper's mean E_lcl and E_glb in percent, by data set and drift, then by model and depth.
PAPER_ROWS = [(model, depth) for depth in (1, 3) for model in ("SDAE", "MI-DAE", "RA-DAE")]
PAPER = {
    ("mnist", True): [
        (10.9, 27.2), (6.4, 23.9), (5.1, 11.3), (11.2, 31.6), (5.4, 31.3), (4.1, 13.4),
    ],
    ("cifar10", True): [
        (65.9, 82.8), (50.4, 74.9), (50.6, 74.0), (76.3, 88.4), (43.7, 71.0), (32.4, 62.7),
    ],
    ("mnist-rot-back", True): [
        (52.8, 65.7), (61.8, 72.0), (62.3, 69.6), (67.6, 77.1), (56.0, 65.5), (48.2, 60.6),
    ],
    ("cifar10", False): [
        (67.9, 70.2), (55.5, 61.4), (59.8, 61.9), (71.8, 72.7), (56.1, 58.9), (50.6, 53.6),
    ],
}  # fmt: skip
ROW = "{:<12}{:>7}{:>14}{:>7}{:>14}{:>7}{:>7}{:>7}{:>7}"
STREAM_NAMES = {"mnist": "MNIST", "cifar10": "CIFAR-10", "mnist-rot-back": "MNIST-rot-back"}
HEADER = ["Stream", "Layers", "SDAE", "Paper", "MI-DAE", "Paper", "RA-DAE", "Paper", "Always-Pool"]


def save_row(path, stream, depth, errors, paper):
    """Put one stream and depth into the manual's table, in place of any row that it had there.

    ``errors`` has the mean local and global error of each model.
    """
    row = [stream, str(depth)]
    for model in MODELS:
        row.append("{:.1f} / {:.1f}".format(*errors[model]))
        if model != "always-Pool":
            row.append("{} / {}".format(*paper[model, depth]) if paper else "")
    old = list(csv.reader(path.read_text().splitlines()))[1:] if path.exists() else []
    rows = {tuple(each[:2]): each for each in [*old, row]}
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([HEADER, *rows.values()])


def main(argv=None):
    parser = make_parser(__doc__)
    add_options(parser, n_batches=1000)
    parser.add_argument("--stationary", action="store_true", help="keep the class shares equal")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--depths", nargs="+", type=int, choices=(1, 3), default=[1, 3])
    parser.add_argument(
        "--average-reconstruction",
        action="store_true",
        help="average Equation 1 over the inputs, where the paper sums it",
    )
    parser.add_argument("--steps", type=int, help="gradient steps on each batch (default: 10)")
    parser.add_argument(
        "--loss",
        choices=("squashed", "binary"),
        help="with or without a sigmoid before the softmax (default: squashed, which has it)",
    )
    parser.add_argument("--learning-rate", type=float, help="(default: 0.2)")
    parser.add_argument("--csv", type=Path, help="a table to which this stream's rows are added")
    args = parser.parse_args(argv)
    if args.csv and set(args.models) != set(MODELS):
        parser.error("--csv needs all the models, so leave out --models")

    images, (n_batches, width), drifting = load_dataset(args), sizes(args), not args.stationary
    experiment = Experiment(args, images)
    overrides = {"n_steps": args.steps, "learning_rate_init": args.learning_rate, "loss": args.loss}
    overrides = {name: value for name, value in overrides.items() if value is not None}
    if args.average_reconstruction:
        overrides["reconstruction_weight"] = 0.2 / images[0].shape[1]
    column = [] if args.quick else PAPER.get((args.dataset, drifting), [])
    paper = dict(zip(PAPER_ROWS, column, strict=False))

    rows = []
    for depth in args.depths:
        means = {}
        for model in args.models:
            curves = experiment.curves(Run(model, (width,) * depth, n_batches, drifting, overrides))
            local, overall = (f"{e.mean():.1f} +- {e.std():.1f}" for e in last_quarter(curves))
            means[model] = [errors.mean() for errors in last_quarter(curves)]
            their_local, their_overall = paper.get((model, depth), ("", ""))
            changes = (np.sum(curves["action"] == action) for action in ("increment", "merge"))
            errors = (local, their_local, overall, their_overall)
            rows.append(ROW.format(model, depth, *errors, curves["width"][-1], *changes))
        if args.csv:
            stream = "Digits" if args.quick else STREAM_NAMES[args.dataset]
            stream += "" if drifting else ", stationary"
            save_row(args.csv, stream, depth, means, paper)

    print(
        f"\n{'digits' if args.quick else args.dataset}, {'drifting' if drifting else 'stationary'},"
        f" {n_batches} batches of {experiment.batch_size}, {width} units a layer."
        " Errors in percent, over the last quarter."
    )
    header = ("model", "layers", "E_lcl", "paper", "E_glb", "paper", "width", "grew", "merged")
    print(ROW.format(*header), *rows, sep="\n")


if __name__ == "__main__":
    main()
