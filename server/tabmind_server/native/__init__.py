"""The mind on native libraries."""
