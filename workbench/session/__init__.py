"""One experiment in its folder: its helper processes, training what is missing, and publishing the results."""
