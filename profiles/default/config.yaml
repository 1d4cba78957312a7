cores: all
# Without software-env, which fires when the folder is moved.
rerun-triggers: [mtime, params, input, code]
rerun-incomplete: true
scheduler: greedy
