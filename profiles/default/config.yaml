__use_yte__: true
__definitions__:
  - from mrsed.model.gpus import gpu_limits
  - from mrsed.workflow.config_files import check_named_configs
  - check_named_configs()

cores: all
resources:
  # File locks enforce these two limits. Stating them keeps waiting jobs from holding a core.
  zenodo: 1
  youtube: 1
  ?for name, limit in gpu_limits().items():
    ?name: ?limit

# Without software-env, which fires when the folder is moved.
rerun-triggers: [mtime, params, input, code]
rerun-incomplete: true
max-checksum-file-size: 100MB  # touching a model or its scores then reruns nothing
scheduler: greedy
