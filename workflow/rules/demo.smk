# The soundbanks that the project generates itself.

DEMO_SEEDS = {"demo": 0, "demo-evaluation": 1}


rule demo_soundbank:
    output:
        directory("results/soundbanks/{bank}"),
    log:
        "results/soundbanks/{bank}.log",
    wildcard_constraints:
        bank=one_of(DEMO_SEEDS),
    conda:
        CONDA
    resources:
        **SMALL_NEEDS,
    params:
        **step("demo_soundbank"),
        seed=lambda wc: DEMO_SEEDS[wc.bank],
    shell:
        "{params.step} --log {log:q} --seed {params.seed} --folder {output:q}"
