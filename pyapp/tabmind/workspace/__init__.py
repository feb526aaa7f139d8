"""The files that the user and the tools share."""
