# Checks that come before any work.

from mrsed.workflow.preloader import start_preloader
from mrsed.workflow.scheduler import GPU_CHECK, require_working_gpu, retry_preempted_jobs


onstart:
    if "train" in step.unmade:  # each job that needs the GPU checks it too
        require_working_gpu()
    retry_preempted_jobs(STATE / "bin")
    if workflow.local_exec:
        start_preloader()


# A cluster's GPUs cannot be seen from its login node. This rule has no output, so it runs whenever it is named.
rule check_gpu:
    log:
        "results/check_gpu.log",
    retries: 0
    resources:
        **needs(lambda wc: allowances.Needs(gpu=1)),
    params:
        check=GPU_CHECK,
    shell:
        f"{ON_A_GPU} {{params.check}} 2>&1 | tee {{log:q}}"
