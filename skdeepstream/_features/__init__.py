"""From columns to what a network takes: ramps, waves, target encodings and embedding slots."""
