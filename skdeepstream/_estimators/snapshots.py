"""What every estimator that has a ``snapshot`` method shares."""


class MayBeSnapshot:
    _is_snapshot = False

    def _refuse_if_snapshot(self) -> None:
        if self._is_snapshot:
            raise ValueError(
                f"This {type(self).__name__} is a snapshot, which only predicts. Change the model "
                "that it was taken from and take a new one, or clone it for an unfitted model."
            )
