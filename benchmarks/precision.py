"""Trains one recipe in float32 and in bfloat16 from the same seeds, and prints each model's validation F1.

    snakemake results/corpora/realbank/{weak,unlabelled,strong,validation}/features/BS.h5
    python benchmarks/precision.py [--seeds N] [--steps N]

A CPU without bfloat16 computes the same roundings through float32, since PyTorch's own fallback is very slow.
"""

import argparse
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import torch
import yaml
from torch.utils._pytree import tree_map_only

from mrsed.core.events import IndexedEvents, read_labels
from mrsed.core.files import read_json
from mrsed.corpora.settings import TRAINING_SPLITS
from mrsed.decoding.decode import BeforeThreshold
from mrsed.features.cache import FeatureCache
from mrsed.metrics.matching import match_events
from mrsed.model import storage
from mrsed.model.device import Device, best_device, keep_freed_memory
from mrsed.model.inference import score_recordings
from mrsed.training.data import TrainingData
from mrsed.training.loop import train
from mrsed.workflow.plan import load_plan


def through_float32(kernel, keys, first, *others):
    """As the hardware does it: operands in bfloat16, sums in float32, and one rounding of the result."""
    if first.dtype != torch.bfloat16:
        return kernel.call_boxed(keys, first, *others)
    widened = tree_map_only(torch.Tensor, torch.Tensor.float, (first, *others))
    return tree_map_only(torch.Tensor, torch.Tensor.bfloat16, kernel.call_boxed(keys, *widened))


def emulate_bfloat16():
    """For as long as the result is kept. Only the convolutions multiply matrices in bfloat16."""
    library = torch.library.Library("aten", "IMPL")
    for name in ("convolution", "convolution_backward"):
        kernel = torch.library.get_kernel(f"aten::{name}", "CPU")
        library.impl(name, partial(through_float32, kernel), "CPU", with_keyset=True)
    return library


def trained(corpus, resolution, training, device):
    caches = {split: FeatureCache(corpus / split / f"features/{resolution}.h5") for split in TRAINING_SPLITS}
    labels = (read_labels(corpus / split / "labels.tsv") for split in ("weak", "strong"))
    data = TrainingData(training, read_json(corpus / "classes.json"), caches, *labels)
    with tempfile.TemporaryDirectory() as folder:
        outcome = train(training, data, Path(folder, "checkpoint.pt"), device)
    return storage.rebuild(outcome.kept_network).to(device.name)


def validation_f1(corpus, resolution, network, device, rule):
    cache = FeatureCache(corpus / f"validation/features/{resolution}.h5")
    scores = score_recordings(network, cache, range(len(cache.filenames)), device)
    names, classes = scores.filenames, scores.classes
    estimate = BeforeThreshold(scores, [rule] * len(classes)).events(rule.threshold)
    reference = IndexedEvents.from_table(read_labels(corpus / "validation/labels.tsv"), names, classes)
    return 100 * match_events(reference, estimate, len(names), len(classes)).macro_f1()


def compare(corpus, resolution, training, device_name):
    """The same seed gives both precisions the same first weights and the same batches."""
    exact, rounded = Device(device_name), Device(device_name, bfloat16=True)
    f1 = partial(validation_f1, corpus, resolution, rule=training.recipe.holdout_decoder)
    network = trained(corpus, resolution, training, exact)
    scores = {"float32": f1(network, exact)}
    # The CPU's own kernels keep to float32, so this takes the layers that a GPU runs.
    with patch.dict(os.environ, MRSED_KERNELS="off"):
        scores["float32, scored in bfloat16"] = f1(network, rounded)
        scores["bfloat16"] = f1(trained(corpus, resolution, training, rounded), rounded)
    return scores


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--results", type=Path, default="results", help="the workflow's results folder")
    parser.add_argument("--experiment", default="realbank", help="of config.yaml: gives corpus and recipe")
    parser.add_argument("--resolution", default="BS")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="one epoch of this length, in place of the recipe's")
    options = parser.parse_args()

    config = yaml.safe_load((Path(__file__).parent.parent / "config.yaml").read_bytes())
    experiment = config["experiments"][options.experiment]
    if options.steps:
        shorter = {"epochs": 1, "steps_per_epoch": options.steps, "training_share": 1}
        config["recipes"][experiment["recipe"]] |= shorter
    plan, corpus = load_plan(config), options.results / "corpora" / experiment["corpus"]
    torch.set_num_threads(1)
    keep_freed_memory()
    device, rows = best_device(), []
    emulation = (
        None if torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported() else emulate_bfloat16()
    )
    print(f"Macro event F1 (%) on {device.name}, with {'emulated' if emulation else 'native'} bfloat16")
    for run in range(1, options.seeds + 1):
        training = plan.training(options.experiment, options.resolution, run, replica=1)
        rows.append(compare(corpus, options.resolution, training, device.name))
        scores = "; ".join(f"{name} {score:.1f}" for name, score in rows[-1].items())
        print(f"Seed {run}: {scores} ({time.process_time():.0f} CPU-seconds so far)", flush=True)
    table = pd.DataFrame(rows).assign(difference=lambda each: each["bfloat16"] - each["float32"])
    print(table.agg(["mean", "sem"]).rename({"sem": "standard error"}).round(1).to_string())


if __name__ == "__main__":
    main()
