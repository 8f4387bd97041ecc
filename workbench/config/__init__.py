"""The validated settings of an experiment, and where they are gathered from."""
