_target_: aesweep.launchers.ray.spec.Ray
address: auto # Or the head node's HOST:PORT.
workers: null # As many as the cluster has room for.
cpus: 1
gpus: null # Whole or a fraction. Unset, trainer.devices if the cluster has GPUs.
gpu_memory_gb: 16 # Cohorts are sized to this.
resources: {} # Ray's custom resources that a worker needs.
cohort_size: null
segment_seconds: 30
hang_timeout: 300
