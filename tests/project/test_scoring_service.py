"""The gallery's scoring service survives a kill, and a failure while it saves."""

import pickle
import random
import runpy
import subprocess
import sys
import time
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "examples" / "scoring_service.py"
EXAMPLE = runpy.run_path(str(SCRIPT))


def test_a_killed_service_resumes_from_its_last_checkpoint(tmp_path):
    path, command = tmp_path / "service.pickle", [sys.executable, SCRIPT, "--payments", "1000000"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        while not path.exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    saved, *_ = pickle.loads(path.read_bytes())
    service = EXAMPLE["Service"](path)
    assert service.n_labels == saved.n_samples_seen_ >= 200
    payment = {"amount": 20.0, "shop": "games", "abroad": True}
    assert service.score("new", payment)[0] == saved.predict_proba(payment)[0, 1]
    for payment_id in [saved._pending.oldest(1)[0]] * 2 + ["unknown"]:  # from before the kill
        service.report(payment_id, False)
    service.close()
    assert service.n_labels == saved.n_samples_seen_ + 1
    assert service.model.n_labels_ignored_ == saved.n_labels_ignored_ + 2


def test_reviews_keep_to_the_budget_and_a_failed_save_spoils_no_file(tmp_path, monkeypatch):
    service, rng = EXAMPLE["Service"](tmp_path / "service.pickle"), random.Random(0)
    for payment_id in range(600):
        payment, is_fraud = EXAMPLE["made_up_payment"](rng)
        service.learner.submit(service.model.observe, payment, payment_id)
        service.report(payment_id, is_fraud)
    service.learner.submit(int).result()  # so every verdict has been learned
    payments = [EXAMPLE["made_up_payment"](rng) for _ in range(800)]
    reviews = [(service.score(i, row)[1], fraud) for i, (row, fraud) in enumerate(payments)][200:]
    service.close()
    assert sum(review for review, _ in reviews) / 600 == pytest.approx(0.1, abs=0.04)
    frauds = [review for review, is_fraud in reviews if is_fraud]
    assert sum(frauds) > 0.7 * len(frauds)

    def fail_halfway(state, file):
        file.write(b"half")
        raise OSError("The disk is full")

    before = service.path.read_bytes()
    monkeypatch.setattr(pickle, "dump", fail_halfway)
    with pytest.raises(OSError, match="full"):
        service.save()
    assert service.path.read_bytes() == before
