"""From the command line, a sweep file or Python to a validated plan. Hydra is used here and nowhere else."""
