# Fill in these three, inside both pairs of quotes. Left empty, each takes your cluster's default.
default-resources:
  slurm_account: "''"
  slurm_partition: "''"
set-resources:
  train: &on_a_gpu
    slurm_partition: "''"  # one with GPUs
  embeddings: *on_a_gpu
  predict: *on_a_gpu
  time_detectors: *on_a_gpu
  check_gpu: *on_a_gpu

executor: slurm
jobs: 100
cores: 8  # of any one job or group
local-cores: 2
resources: {zenodo: 1, youtube: 1}
retries: 3
keep-going: true
latency-wait: 60
show-failed-logs: true

groups:
  features: features
  fuse: scoring
  fit_decoder: scoring
  decode: scoring
  score_f1: scoring
  score_recall: scoring
  score_psds: scoring
  table: results
  figure: results
  experiment_report: results
group-components: {features: 5, scoring: 10, results: 50}

rerun-triggers: [mtime, params, input, code]
rerun-incomplete: true
max-checksum-file-size: 100MB
scheduler: greedy

__use_yte__: true
__definitions__:
  - from mrsed.workflow.config_files import check_named_configs
  - check_named_configs()
