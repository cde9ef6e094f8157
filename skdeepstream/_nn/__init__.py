"""Networks of dense layers over an embedding, their heads, and how they train and resize."""
