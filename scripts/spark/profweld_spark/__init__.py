"""The Spark job behind `merge.py`. The driver ships this package to the executors."""


class JobError(Exception):
    """A failure that the user can act on. It is printed without a traceback."""
