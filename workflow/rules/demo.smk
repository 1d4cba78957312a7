"""The soundbanks that the project generates itself."""

DEMO_SEEDS = {"demo": 0, "demo-evaluation": 1}


rule demo_soundbank:
    output:
        directory("results/soundbanks/{bank}"),
    log:
        "results/soundbanks/{bank}.log",
    wildcard_constraints:
        bank=one_of(DEMO_SEEDS),
    params:
        seed=lambda wc: DEMO_SEEDS[wc.bank],
        code=code("demo_soundbank"),
    shell:
        "{STEP}.demo_soundbank --log {log:q} --seed {params.seed} --folder {output:q}"
