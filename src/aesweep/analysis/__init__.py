"""What a sweep's results mean: the verdict, its warnings, and which keys mattered."""
