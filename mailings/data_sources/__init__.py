"""Outside data for templates and rules. These are the names that programs may import."""

from mailings.data_sources.registry import SourceError, data_source

__all__ = ["SourceError", "data_source"]
