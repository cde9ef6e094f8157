"""
RA-DAE: Figures 2 to 5
======================

The experiments behind the figures of Ganegedara, Ott and Ramos (2016): the four state spaces
(Figure 2), the pool sizes (3), the Q-values on two classes (4), and error and width over time (5).

The paper drew most of them from 1,000 batches of CIFAR-10. The default here is a shortened MNIST
stream and one hidden layer, and each figure's title says what was run. Runs that
``ra_dae_table.py`` has left in the same output folder are reused.
"""

import matplotlib.pyplot as plt
import numpy as np
from _common import make_parser
from _ra_dae import (
    BATCH_SIZE,
    MODELS,
    Experiment,
    Run,
    add_options,
    last_quarter,
    load_dataset,
    sizes,
)
from scipy.ndimage import uniform_filter1d

from skdeepstream.plotting import QValueDisplay

COLORS = dict(zip(MODELS, ["tab:gray", "tab:blue", "tab:red", "tab:green"], strict=True))
SETTINGS = {"drifting": True, "stationary": False}


def describe(label, curves):
    local, overall = last_quarter(curves)
    counts = dict(zip(*np.unique(curves["action"], return_counts=True), strict=True))
    actions = ", ".join(f"{action} {count}" for action, count in counts.items())
    print(
        f"  {label:<24} E_lcl {local.mean():4.1f}  E_glb {overall.mean():4.1f}  "
        f"width {curves['width'].min()} to {curves['width'].max()}  {actions}"
    )


def draw_global_error(ax, curves, **style):
    ax.plot(curves["tested_batches"], 100 * curves["global_error"], **style)
    ax.set(xlabel="Batch", ylabel="Global error (%)")


def state_spaces(experiment, layers, n_batches):
    figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
    for space in (1, 2, 3, 4):
        overrides = {} if space == 3 else {"state_space": space}  # 3 is from_paper's own
        curves = experiment.curves(Run("RA-DAE", layers, n_batches, overrides=overrides))
        describe(f"state space {space}", curves)
        # Curves that coincide stay visible, each inside the last.
        draw_global_error(ax, curves, label=f"state space {space}", linewidth=9 - 2 * space)
    ax.legend()
    return figure


def pool_sizes(experiment, layers, n_batches):
    figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
    for model in ("MI-DAE", "RA-DAE"):
        for size, line in {1000: ":", 5000: "--", 10_000: "-"}.items():
            overrides = {} if size == 10_000 else {"pool_size": size}
            curves = experiment.curves(Run(model, layers, n_batches, overrides=overrides))
            label = f"{model}, pool of {size * experiment.batch_size // BATCH_SIZE:,}"
            describe(label, curves)
            draw_global_error(ax, curves, label=label, color=COLORS[model], linestyle=line)
    ax.legend(ncols=2, fontsize="small")
    return figure


def q_values(experiment, layers, n_batches):
    X, y, X_test, y_test = experiment.images
    two_classes = X[y < 2], y[y < 2], X_test[y_test < 2], y_test[y_test < 2]
    experiment = Experiment(experiment.args, two_classes)
    figure, axes = plt.subplots(
        2, 2, figsize=(9, 4.6), height_ratios=(1, 3), sharex=True, layout="constrained"
    )
    for (top, bottom), (setting, drifting) in zip(axes.T, SETTINGS.items(), strict=True):
        run = Run("RA-DAE", layers, n_batches, drifting)
        curves = experiment.curves(run)
        describe(f"two classes, {setting}", curves)
        top.plot(curves["n_samples_seen"], experiment.stream(run).shares, color="0.3")
        top.set(title=f"Classes 0 and 1, {setting}", ylabel="Class shares", ylim=(0, 1))
        QValueDisplay(curves).plot(bottom)
    return figure


def error_and_width(experiment, layers, n_batches, settings, models):
    figure, axes = plt.subplots(
        4, len(settings), figsize=(8, 7), sharex=True, squeeze=False, layout="constrained"
    )
    batches = np.arange(1, n_batches + 1)
    for (shares, local, overall, width), setting in zip(axes.T, settings, strict=True):
        for model in models:
            run = Run(model, layers, n_batches, SETTINGS[setting])
            curves, style = experiment.curves(run), {"color": COLORS[model], "label": model}
            describe(f"{model}, {setting}", curves)
            local.plot(batches, uniform_filter1d(100 * curves["error"], 5), **style)
            draw_global_error(overall, curves, **style)
            width.plot(batches, curves["width"], **style)
        shares.plot(batches, experiment.stream(run).shares, linewidth=1)
        shares.set(title=setting.capitalize(), ylabel="Class shares", ylim=(0, 1))
        local.set(ylabel="Local error (%),\nmean of 5 batches")
        overall.set(xlabel="")
        width.set(xlabel="Batch", ylabel="First layer's units")
        for ax in (local, overall):
            ax.set_yscale("log")
            ax.yaxis.set_major_locator(plt.LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set(major_formatter="{x:g}", minor_formatter=plt.NullFormatter())
    axes[1, -1].legend(ncols=2, fontsize="small")
    return figure


def main(argv=None):
    parser = make_parser(__doc__)
    add_options(parser, n_batches=200)
    parser.add_argument("--figures", nargs="+", type=int, choices=range(2, 6), default=range(2, 6))
    parser.add_argument("--depth", type=int, choices=(1, 3), default=1)
    parser.add_argument(
        "--settings", nargs="+", choices=SETTINGS, default=SETTINGS, help="the columns of Figure 5"
    )
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, default=MODELS, help="the curves of Figure 5"
    )
    args = parser.parse_args(argv)

    experiment, (n_batches, width) = Experiment(args, load_dataset(args)), sizes(args)
    common = experiment, (width,) * args.depth, n_batches
    figures = {
        2: lambda: state_spaces(*common),
        3: lambda: pool_sizes(*common),
        4: lambda: q_values(*common),
        5: lambda: error_and_width(*common, args.settings, args.models),
    }
    data = "digits" if args.quick else args.dataset
    for number in args.figures:
        title = f"Figure {number} on {data}: {n_batches} batches, {args.depth} x {width} units"
        print(title)
        figure = figures[number]()
        figure.suptitle(title)
        path = args.output / f"ra_dae_figure_{number}_{data}_{n_batches}.png"
        figure.savefig(path, dpi=90)
        plt.close(figure)
        print(f"  wrote {path}")


if __name__ == "__main__":
    main()
