"""The `aesweep` command. Each module adds its subcommands, and imports what they need only when run."""
