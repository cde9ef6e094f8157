"""
A scoring service that keeps learning
=====================================

Several threads score payments from a snapshot of the model, and send the riskiest for review. One
other thread learns the reviewers' verdicts, which come late and by id. It also publishes new
snapshots and writes checkpoints. If you kill the script and start it again, it resumes from
``service.pickle``. See :doc:`/production` and :doc:`/late_labels`.
"""

import argparse
import logging
import os
import pickle
import random
import statistics
import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from skdeepstream import RADAEClassifier
from skdeepstream.temporal import LateLabels

BUDGET, AT_RANDOM = 0.08, 0.02  # the shares reviewed for their high risk, and at random
FIRST_REVIEWS = 200  # until this many verdicts have come, every payment is reviewed
LABELS_PER_SNAPSHOT, LABELS_PER_CHECKPOINT = 10, 200
MOST_PENDING = 10_000  # the most reviews that may be open; beyond it, the oldest are dropped


class Service:
    def __init__(self, path):
        self.path = Path(path)
        estimator = RADAEClassifier(column_changes="adapt", random_state=0)
        self.model = LateLabels(estimator, max_pending=MOST_PENDING)
        self.risks, self.threshold, self.n_scored = deque(maxlen=500), 0.0, 0
        if self.path.exists():
            self.model, self.risks, self.threshold = pickle.loads(self.path.read_bytes())
        self.n_labels = self.n_saved = getattr(self.model, "n_samples_seen_", 0)
        self.snapshot = self.model.snapshot() if self.n_labels else None
        self.lock = threading.Lock()  # guards the recent risks; the model needs no lock
        self.learner = ThreadPoolExecutor(1)  # the only thread that touches the model
        self.backlog = threading.Semaphore(MOST_PENDING)  # callers wait if the learner lags

    def score(self, payment_id, payment):
        """Return the risk of fraud, and whether to review the payment. Any thread may call this."""
        snapshot = self.snapshot  # classes are sorted, so True is the last
        risk = 0.5 if snapshot is None else float(snapshot.predict_proba(payment)[0, -1])
        # Without a few random reviews, the model would never see the fraud that it misses.
        review = risk >= self.threshold or random.random() < AT_RANDOM
        with self.lock:
            if self.n_labels >= FIRST_REVIEWS:
                self.risks.append(risk)
                self.n_scored += 1
                if self.n_scored % 50 == 0:
                    self.threshold = sorted(self.risks)[int((1 - BUDGET) * len(self.risks))]
        if review:
            self._hand_over(self.model.observe, dict(payment), payment_id)
        return risk, review

    def report(self, payment_id, is_fraud):
        """Pass a review's verdict to the learner. An unknown or repeated id is ignored."""
        self._hand_over(self._teach, payment_id, bool(is_fraud))

    def close(self):
        self.learner.shutdown()
        self.save()

    def _hand_over(self, task, *arguments):
        def run():
            try:
                task(*arguments)
            except (ValueError, OSError):  # a refused call loses nothing
                logging.exception("Could not keep, learn or save a payment")
            finally:
                self.backlog.release()

        self.backlog.acquire()
        self.learner.submit(run)

    def _teach(self, payment_id, is_fraud):
        self.model.label(payment_id, is_fraud, classes=[False, True])
        n_before, self.n_labels = self.n_labels, getattr(self.model, "n_samples_seen_", 0)
        if self.n_labels > n_before and self.n_labels % LABELS_PER_SNAPSHOT == 0:
            self.snapshot = self.model.snapshot()
        if self.n_labels - self.n_saved >= LABELS_PER_CHECKPOINT:
            self.save()

    def save(self):
        """Write a checkpoint atomically, so that a crash never leaves half a file."""
        with self.lock:
            state = self.model, self.risks.copy(), self.threshold  # with the pending reviews
        draft = self.path.with_suffix(".draft")
        with open(draft, "wb") as file:
            pickle.dump(state, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, self.path)
        self.n_saved = self.n_labels


def made_up_payment(rng):
    payment = {
        "amount": round(rng.lognormvariate(3, 1), 2),
        "shop": rng.choice(["food", "fuel", "games", "travel"]),
        "abroad": rng.random() < 0.2,
    }
    suspect = payment["abroad"] and (payment["shop"] == "games" or payment["amount"] > 100)
    return payment, rng.random() < (0.8 if suspect else 0.002)


def client(service, n_payments, reports):
    """Send payments. Returns each one's latency, and whether it was reviewed and was fraud."""
    rng, under_review, log = random.Random(), deque(), []
    for _ in range(n_payments):
        payment_id, (payment, is_fraud) = rng.getrandbits(64), made_up_payment(rng)
        start = time.perf_counter()
        _, review = service.score(payment_id, payment)
        log.append((time.perf_counter() - start, review, is_fraud))
        if review and reports:
            under_review.append((payment_id, is_fraud))
            if len(under_review) > 5:
                service.report(*under_review.popleft())
        time.sleep(0.002)
    return log


def main():
    parser = argparse.ArgumentParser(description="A scoring service that keeps learning")
    parser.add_argument("--payments", type=int, default=400, help="for each of three clients")
    n_payments = parser.parse_args().payments
    sys.setswitchinterval(0.0005)  # or a reader waits 5 ms whenever the learner holds the GIL
    service = Service("service.pickle")
    print(f"Starting with {service.n_labels} labels learned", flush=True)
    for reports in (True, False):
        with ThreadPoolExecutor(3) as threads:
            clients = [threads.submit(client, service, n_payments, reports) for _ in range(3)]
        log = [entry for done in clients for entry in done.result()]
        slowest = statistics.quantiles([entry[0] for entry in log], n=100)[-1]
        frauds = [review for _, review, is_fraud in log if is_fraud]
        print(
            f"{'With' if reports else 'Without'} the learner: 99th percentile {slowest * 1e3:.2f} "
            f"ms; {statistics.mean(entry[1] for entry in log):.0%} reviewed, with "
            f"{sum(frauds)} of {len(frauds)} frauds"
        )
    service.close()
    print(f"Stopping with {service.n_labels} labels learned")


if __name__ == "__main__":
    main()
