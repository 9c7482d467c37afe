"""The pipeline: expand chunks, gate, render, send and record."""
