# The smallest experiment that takes every rule. Its models learn next to nothing.
experiments:
  tiny: {corpus: tiny, recipe: tiny, runs: 1}
corpora:
  tiny:
    kind: soundbank
    title: A few generated sounds, not DESED
    soundbank: results/soundbanks/demo
    evaluation_soundbank: results/soundbanks/demo-evaluation
    clip_seconds: 2
    clips: {strong: 20, weak: 4, unlabelled: 4, validation: 12, evaluation: 8}
recipes:
  tiny:
    architecture: {filters: [4, 4, 4, 4, 4, 4, 8], gru_units: 8, gru_layers: 1}
    batch: {weak: 1, unlabelled: 1, strong: 2}
    epochs: 2
    steps_per_epoch: 2
