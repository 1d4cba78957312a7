__use_yte__: true
__definitions__:
  - from mrsed.model.gpus import JOBS_A_GPU, visible_gpus

cores: all
resources:
  # File locks enforce these two limits. Stating them keeps waiting jobs from holding a core.
  zenodo: 1
  youtube: 1
  ?if visible_gpus():
    gpu: ?JOBS_A_GPU * len(visible_gpus())

# Without software-env, which fires when the folder is moved.
rerun-triggers: [mtime, params, input, code]
rerun-incomplete: true
max-checksum-file-size: 100MB  # touching a model or its scores then reruns nothing
scheduler: greedy
