"""Study agents that adapt to a person."""

__version__ = "0.1.0"
