"""Our drift test beside river's ADWIN, on the same sequences of hits and misses."""

import numpy as np

from skdeepstream._stream.drift import DriftTest

CALM_ROWS = 5_000
CALL_ROWS = 32  # how often a model on one-row calls consults its test, and ADWIN its window
SCENARIOS = {  # the error rate before, the rate after, and the rows that the change takes
    "No drift, 2%": (0.02, 0.02, 1),
    "No drift, 20%": (0.2, 0.2, 1),
    "Abrupt, 2% to 10%": (0.02, 0.1, 1),
    "Abrupt, 10% to 15%": (0.1, 0.15, 1),
    "Abrupt, 10% to 30%": (0.1, 0.3, 1),
    "Abrupt, 30% to 50%": (0.3, 0.5, 1),
    "Abrupt, 5% to 90%": (0.05, 0.9, 1),
    "Gradual, 10% to 30% in 2,000 rows": (0.1, 0.3, 2000),
}


def our_alarms(wrong):
    test, ends = DriftTest(), range(CALL_ROWS, len(wrong) + 1, CALL_ROWS)
    return [end for end in ends if test.update(wrong[end - CALL_ROWS : end])]


def adwin_alarms(wrong):
    from river.drift import ADWIN

    detector, alarms = ADWIN(), []
    for row, miss in enumerate(wrong.tolist(), 1):
        detector.update(miss)
        if detector.drift_detected:
            alarms.append(row)
    return alarms


def drift_signal(bench):
    n_runs = 100 if bench.folder else 1
    measures = ("median delay", "missed", "false alarms")
    yield ["Error rate", *(f"{who}: {what}" for what in measures for who in ("Ours", "ADWIN"))]
    if not bench.wants("RA-DAE"):
        return
    for label, (before, after, n_changing) in SCENARIOS.items():
        progress = np.clip((np.arange(2 * CALM_ROWS) - CALM_ROWS + 1) / n_changing, 0, 1)
        rng = np.random.default_rng(bench.seeds[0])
        runs = rng.random((n_runs, len(progress))) < before + (after - before) * progress
        change = CALM_ROWS if after != before else len(progress)
        columns = []
        for find_alarms in (our_alarms, adwin_alarms):
            alarms = [np.array(find_alarms(wrong)) for wrong in runs]
            late = [found[found > change] for found in alarms]
            delays = [found[0] - change for found in late if len(found)]
            false = sum(int((found <= change).sum()) for found in alarms)
            changed = after != before
            median = f"{np.median(delays):.0f}" if delays else ""
            columns.append([median, n_runs - len(delays) if changed else "", false])
        yield [label, *(value for pair in zip(*columns, strict=True) for value in pair)]
