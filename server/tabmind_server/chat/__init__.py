"""`tabmind chat`."""
