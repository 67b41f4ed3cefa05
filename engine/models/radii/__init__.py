"""Wind radii by quadrant for final tracks: the source's where present, otherwise predicted."""
