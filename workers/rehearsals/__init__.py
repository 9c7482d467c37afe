"""Forecasts a mailing by the real gates and the real renderer, sending nothing and buying nothing."""
