"""The command line, the site build, the web server and the model mirror."""
