"""Kernels for the window of the latest rows and the stacker, which always run on the host.

These are the references for the compiled ones.
"""

import numpy as np
from scipy.special import expit

_BLOCK = 65_536  # values in a temporary that stays in the cache


class StackingKernels:
    @staticmethod
    def label_residuals(is_softmax: bool, targets: np.ndarray, base: np.ndarray) -> np.ndarray:
        """Each row's labels as 0 and 1, and those less ``base``, as (rows, 2, classes) with 0 for
        NaN. Under a softmax, ``targets`` has one column: the number of each row's class."""
        truth = targets[:, :1] == np.arange(base.shape[1]) if is_softmax else targets
        both = np.stack([truth, np.float32(truth) - np.float32(base)], axis=1, dtype=np.float32)
        return np.where(both == both, both, 0)

    @staticmethod
    def stage(
        keys: np.ndarray,
        observations: np.ndarray,
        weights: np.ndarray,
        new_keys: np.ndarray,
        columns: np.ndarray,
        new_observations: np.ndarray,
        new_weights: np.ndarray,
        size: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first three, with the new rows at their end, cut to the last ``size`` rows.

        ``keys`` has a row for each of ``columns``, while ``new_keys`` has one for each new row.
        """
        return (
            np.concatenate((keys, new_keys.take(columns, axis=1).T), axis=1)[:, -size:].copy(),
            np.concatenate((observations, new_observations), dtype=observations.dtype)[-size:],
            np.concatenate((weights, new_weights), dtype=np.float32)[-size:],
        )

    @staticmethod
    def vote(
        queries: np.ndarray,
        columns: np.ndarray,
        keys: np.ndarray,
        relevance: np.ndarray,
        observations: np.ndarray,
        weights: np.ndarray,
        by_age: np.ndarray,
        least_distance: float,
        power: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each query, the mean of the ``observations`` in which each counts as
        ``weight * by_age[0] * distance ** -power``. The distance is
        ``least_distance + relevance @ sqrt(|query[columns] - key|)``.

        Also their sums under each other row of ``by_age``, times the weights capped at 1.
        """
        queries, size = queries.take(columns, axis=1), 1 + _BLOCK // (keys.size + 1)
        distances = np.empty((len(queries), len(weights)), np.float32)
        for start in range(0, len(queries), size):
            gaps = queries[start : start + size, :, None] - keys
            distances[start : start + size] = relevance @ np.sqrt(np.abs(gaps, gaps), gaps)
        shares = weights * by_age[0] * np.exp(-power * np.log(distances + least_distance))
        totals = shares.sum(axis=1, keepdims=True)
        both = np.concatenate(
            [shares / np.where(totals, totals, 1), by_age[1:] * weights.clip(0, 1)]
        )
        n_rows, n_kinds, n_classes = observations.shape
        sums = both.dot(observations.reshape(n_rows, n_kinds * n_classes))
        sums = sums.reshape(len(both), n_kinds, n_classes)
        return sums[: len(queries)], sums[len(queries) :]

    @staticmethod
    def probabilities(scores: np.ndarray) -> np.ndarray:
        """The softmax along the last axis, in float32."""
        scores = scores.astype(np.float32, copy=False)
        powers = np.exp(scores - scores.max(axis=-1, keepdims=True, initial=-np.inf))
        return powers / powers.sum(axis=-1, keepdims=True)

    @staticmethod
    def mix(
        is_softmax: bool,
        base: np.ndarray,
        outputs: np.ndarray,
        votes: np.ndarray,
        means: np.ndarray,
        log_shares: np.ndarray,
        floors: np.ndarray,
        rest_floor: float,
        trust: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Stack opinions on classes, under a softmax, or on labels. ``votes`` and ``means`` are
        from ``vote``, and their two kinds of observation are the labels and the residuals. Of a
        class that the last of the ``means`` lacks the vote knows nothing, and its share stands in.

        Gives the probabilities, those of ``base`` alone, the scores, and the evidence: (rows,
        pieces, classes). The scores are the first piece plus the others times ``trust``.
        """
        answer = StackingKernels.probabilities if is_softmax else expit
        voted = np.where(means[-1, 0] > 0, votes[:, 0], np.exp(log_shares))
        said = np.concatenate([answer(base[None]), answer(outputs), voted[None]])
        rest = 1 if is_softmax else np.maximum(1 - said, 0) + rest_floor
        linked = np.log((said + floors) / rest)
        linked[1:-1] -= linked[0]
        about_labels = np.concatenate([log_shares[None], means[:, 0], means[:, 1]])
        about_labels = about_labels[:, None].repeat(len(base), axis=1)
        pieces = np.concatenate([linked[:1], linked, votes[None, :, 1], about_labels])
        scores = pieces[0] + trust.astype(np.float32).dot(pieces[1:].swapaxes(0, 1))
        return answer(scores), said[0], scores, pieces.swapaxes(0, 1).copy()
