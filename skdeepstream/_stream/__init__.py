"""The one loop that every stream estimator runs, and what it watches."""
