"""Token ids to a stream of text."""
