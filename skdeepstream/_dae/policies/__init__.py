"""What decides the width: a fixed rule, MI-DAE's rule, Q-learning, or the user."""
