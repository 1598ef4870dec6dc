_target_: aesweep.launchers.slurm.spec.Slurm
workers: 8 # The most jobs in SLURM's queue at once.
partition: null
account: null
qos: null
minutes: 60 # A worker's time limit, at which it is requeued.
cpus: 1
memory_gb: null # Unset, the cluster's default. A worker needs about 1.5.
gpus: null # Unset, trainer.devices if trainer.accelerator is gpu, and otherwise none.
gpu_memory_gb: 16 # Cohorts are sized to this.
setup: [] # Shell lines to run first, such as "module load cuda".
sbatch: {} # Further options for workers, such as constraint: a100.
cohort_size: null
segment_seconds: 30
hang_timeout: 300
idle_seconds: 60 # A worker with nothing to do for this long gives up its allocation.
poll_seconds: 10 # Between calls to squeue.
coordinator_partition: null # These three apply with --detach.
coordinator_minutes: 720
coordinator_memory_gb: null
