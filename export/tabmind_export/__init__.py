"""Writes model folders. Importing this package needs no torch."""
