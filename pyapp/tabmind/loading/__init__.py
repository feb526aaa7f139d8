"""Choosing how a model runs on a device, and checking that it does."""
