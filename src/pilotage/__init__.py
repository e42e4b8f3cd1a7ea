"""One Kubernetes operator for databases, with a pilot in every pod."""

__version__ = "0.2.0"
