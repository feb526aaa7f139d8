"""What runs inside the sandbox's own Pyodide, beside the untrusted code."""
