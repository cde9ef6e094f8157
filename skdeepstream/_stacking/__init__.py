"""The read-out: a learner around another, which blends its answers with the latest labels."""
