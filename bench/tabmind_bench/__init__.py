"""Runs Tabmind beside its peers in one browser."""
