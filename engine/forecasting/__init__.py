"""From a request to a forecast: the runner, the pipeline, hindcasts, editing and publishing."""
