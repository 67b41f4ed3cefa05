"""What can be forecast: the directory scanner, its entries and their availability."""
