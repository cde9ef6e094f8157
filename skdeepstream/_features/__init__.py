"""From the user's columns to what a network takes: scaled values, bins, and learned rows."""
