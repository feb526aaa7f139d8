"""Building the static app."""
