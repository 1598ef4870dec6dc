"""The `aesweep` command. The parser names each command's function, which is imported only if it runs."""
