"""What the model can do. Nothing is imported here, as the sandbox loads `function` alone."""
