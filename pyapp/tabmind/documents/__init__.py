"""Attached files: reading them, searching the long ones, and what the model is shown of them."""
