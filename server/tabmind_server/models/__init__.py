"""Finding, mirroring and preparing models."""
