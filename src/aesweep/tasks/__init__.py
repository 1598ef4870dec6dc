"""What models are used for. Each folder has its `TASKS`, and nothing outside asks which one it has."""
