"""Small file and data tasks with checked outcomes, run through the real page."""
