"""Images, as files in folders or as arrays."""
