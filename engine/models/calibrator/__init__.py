"""Stage 4: intensity quantiles and track spread from a forecast track and the observed fixes."""
