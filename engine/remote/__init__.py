"""Remote data access: the HTTP client, the download cache, and one module for each provider."""
