"""OpenAI's requests and responses, as dicts. The server and the page's library each bring their own transport."""
