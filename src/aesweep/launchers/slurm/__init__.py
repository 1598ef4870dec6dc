"""Workers as SLURM jobs that take segment after segment, so that a sweep queues and starts up only once."""
