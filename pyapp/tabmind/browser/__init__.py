"""The worker in the page. Only these modules may import `js` or `pyodide`."""
