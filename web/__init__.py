"""The page's own files, as a package so that a wheel carries them."""
