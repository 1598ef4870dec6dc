"""Data sources, and the decoded, memory-mapped form in which workers share their samples."""
