"""The loop of model steps and tool calls."""
