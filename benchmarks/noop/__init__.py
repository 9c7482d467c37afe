"""An app whose tasks do next to nothing."""
