"""The mind: plain Python that runs unchanged under Pyodide and CPython."""
