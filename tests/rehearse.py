"""Rehearses DESED at full size: 20,434 stand-in clips, the full BS model, ten training steps.

    MRSED_TEST_DATA=DIR python tests/rehearse.py FOLDER

The audio is a local copy made of hard links, so nothing is downloaded. Its scores mean nothing.
"""

import json
import subprocess
import sys
from pathlib import Path

from desed_sites import StandIn

from mrsed.workflow.launch import snakemake_command

folder = Path(sys.argv[1]).resolve()
folder.mkdir(parents=True, exist_ok=True)
config = StandIn(folder).copy(folder / "copy") | {
    "recipes": {"paper": {"epochs": 1, "steps_per_epoch": 10}},
    "experiments": {"paper": {"runs": 1, "compare": {"fused": ["BS"]}}},
}
(folder / "rehearsal.json").write_text(json.dumps(config))
targets = ["results/table4.tsv", "results/table4_evaluation.tsv", "results/table5.tsv"]
sys.exit(subprocess.call(snakemake_command([*targets, "--configfile=rehearsal.json"]), cwd=folder))
