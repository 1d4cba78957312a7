# Rewrite these three commands for your scheduler; as they stand they drive SLURM.
# The first must pass the environment on, and print the job's id alone. The runtime is in minutes.
cluster-generic-submit-cmd: >-
  sbatch --parsable --export=ALL --output=.snakemake/log/job-%j.log
  --cpus-per-task={threads} --mem={resources.mem_mb} --time={resources.runtime}
  $(test {resources.gpu} -eq 0 || echo --gres=gpu:{resources.gpu})
cluster-generic-status-cmd: status.sh
cluster-generic-cancel-cmd: scancel

executor: cluster-generic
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
