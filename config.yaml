# Catalogues of named settings. A key left out takes the paper's value; docs/configuration.md lists them all.
# Entries given with --configfile or --config are merged into these.

default_experiment: paper  # its results also appear as results/NAME
desed_root:  # a copy of DESED to read in place
clip_sources:  # folders and archives that hold DESED's YouTube clips, such as a copy of AudioSet

experiments:
  paper: {corpus: desed, recipe: paper, runs: 5}
  demo: {corpus: demo, recipe: demo, runs: 2}
  realbank: {corpus: realbank, recipe: quick, runs: 3}
  # The recipe of `mrsed train` at full size on DESED, with its weak and unlabelled clips.
  practical-desed:
    corpus: desed
    recipe: practical-desed
    runs: 5
    compare: &practical-tables
      single: [practical]
      fused: &tuned [practical-tuned]
      tuned: [practical, practical-tuned]
      overlap: *tuned
      timed: *tuned
  # The same with a pretrained encoder, and DESED's stored synthetic clips in place of fresh scenes.
  pretrained-desed: {corpus: desed, recipe: pretrained-desed, runs: 5, compare: *practical-tables}
  # The paper's method, with as much time on two cores for its five models as `mrsed train` takes.
  realbank-longer: {corpus: realbank, recipe: quick-longer}
  # results/brief/ablation.tsv: a brief training of that recipe, and each part taken away in turn.
  brief:
    corpus: realbank
    recipe: brief
    runs: 2
    ablation:
      whole recipe: brief/practical-tuned
      stored scenes: brief-stored/practical-tuned
      no pitch, speed or filter: brief-unvaried/practical-tuned
      Adam: brief-adam/practical-tuned
      no edge loss: brief-no-edges/practical-tuned
      no FilterAugment: brief-unfiltered/practical-tuned
      no other sounds: brief-no-others/practical-tuned
      no other sounds or distractors: brief-no-distractors/practical-tuned
      false alarms not weighted: brief/practical-unweighted
      untuned events first: brief/practical-untuned
      tuned median filter: brief/practical-median
      the paper's decoder: brief/practical
  brief-stored: {corpus: realbank, recipe: brief-stored}
  brief-unvaried: {corpus: realbank, recipe: brief-unvaried}
  brief-adam: {corpus: realbank, recipe: brief-adam}
  brief-no-edges: {corpus: realbank, recipe: brief-no-edges}
  brief-unfiltered: {corpus: realbank, recipe: brief-unfiltered}
  brief-no-others: {corpus: realbank, recipe: brief-no-others}
  brief-no-distractors: {corpus: realbank, recipe: brief-no-distractors}

corpora:
  desed: {kind: desed}
  demo:
    kind: soundbank
    title: Generated sounds, not DESED
    soundbank: results/soundbanks/demo
    evaluation_soundbank: results/soundbanks/demo-evaluation
    clip_seconds: 4
    clips: {strong: 400, unlabelled: 100, validation: 200, evaluation: 100}
    scenes: {events: [1, 3], snr_db: [0, 20]}
  realbank:
    kind: soundbank
    title: Scenes mixed from real sounds of ESC-10, LibriSpeech and Kitchen20, not DESED
    soundbank: $MRSED_TEST_DATA/realbank/train
    evaluation_soundbank: $MRSED_TEST_DATA/realbank/test
    other: $MRSED_TEST_DATA/everyday/train
    evaluation_other: $MRSED_TEST_DATA/everyday/test
    recordings: $MRSED_TEST_DATA/realbank/index.tsv
    clips: {strong: 2000, validation: 400, evaluation: 400, strangers: 128, bare: 120}
    scenes: {pitch_semitones: [-3, 3]}

resolutions:
  T++: {fft: 1024, window: 1024, hop: 128, mel_bands: 64, mel_pooling: [1, 2, 2, 2, 2, 2, 2]}
  T+: {fft: 2048, window: 1536, hop: 192, mel_bands: 96, mel_pooling: [1, 2, 2, 2, 2, 2, 3]}
  BS: {fft: 2048, window: 2048, hop: 255, mel_bands: 128, mel_pooling: [2, 2, 2, 2, 2, 2, 2]}
  F+: {fft: 4096, window: 3072, hop: 384, mel_bands: 192, mel_pooling: [2, 2, 2, 2, 2, 2, 3]}
  F++: {fft: 4096, window: 4096, hop: 512, mel_bands: 256, mel_pooling: [2, 2, 2, 2, 2, 2, 4]}
  # `mrsed train` starts from the entries named practical.
  practical: {fft: 512, window: 512, hop: 256, mel_bands: 64, mel_pooling: [2, 2, 2, 2, 2, 2, 1], remove_offset: true}

recipes:
  paper: {}
  # Labelled clips only, for about a thousand steps.
  quick: &quick
    architecture: &narrow
      filters: [8, 16, 32, 64, 64, 64, 64]
      gru_units: 64
      dropout: 0
      linear_deviation: 0.1
      batch_norm_momentum: 0.1
      normalise_level: true
      bandwidth: 0.92
    batch: {weak: 0, unlabelled: 0, strong: 8}
    consistency_weight: 0
    crop_seconds: 4
    filter_augment_db: 6
    label_encoding: share
    schedule: cosine
    learning_rate: 2.0e-3
    epochs: 4
    steps_per_epoch: 300
    training_share: 0.95
  quick-longer: {<<: *quick, epochs: 10, steps_per_epoch: 400}
  # `mrsed train` shares the batch among fresh scenes and the kinds of clip that it finds.
  practical: &practical
    architecture: &shallow {<<: *narrow, filters: [8, 16, 32, 64, 64], pooling: max}
    batch: {weak: 0, unlabelled: 0, strong: 4}
    mixing: &crowded {events: 4, max_polyphony: 3, others: 0.7, distractors: 1.5}
    consistency_weight: 0
    crop_seconds: 10
    around_events: 0.3
    filter_augment_db: 3
    low_pass_hertz: 3300
    label_encoding: parted
    edge_weight: 5
    optimiser: muon
    schedule: cosine
    learning_rate: 1.0e-2
    epochs: 10
    steps_per_epoch: 640
    training_share: 1
  practical-gpu:
    <<: *practical
    architecture: {<<: *shallow, filters: [16, 32, 64, 128, 128], gru_units: 128}
    batch: {weak: 0, unlabelled: 0, strong: 16}
  practical-desed: &practical-desed
    <<: *practical
    # Dropout before max pooling costs several points, since the maxima then differ in training and in use.
    architecture: {<<: *shallow, dropout: 0.25, pooling: average, filters: [16, 32, 64, 128, 128], gru_units: 128}
    batch: {weak: 6, unlabelled: 12, strong: 0, mixed: 6}
    consistency_weight: 2
    crop_seconds:
    learning_rate: 3.0e-3
    epochs: 200
    steps_per_epoch: 263
    training_share: 0.8
  pretrained-desed:
    <<: *practical-desed
    encoder: MIT/ast-finetuned-audioset-10-10-0.4593
    batch: {weak: 6, unlabelled: 12, strong: 6}
  brief: &brief
    <<: *practical
    batch: {weak: 0, unlabelled: 0, strong: 0, mixed: 4}
    epochs: 1
    steps_per_epoch: 1000
  brief-stored: {<<: *brief, batch: {weak: 0, unlabelled: 0, strong: 4}}
  brief-unvaried: {<<: *brief, mixing: {<<: *crowded, pitch_semitones: 0, stretch: 0, filter_db: 0}}
  brief-adam: {<<: *brief, optimiser: adam, learning_rate: 3.0e-3}
  brief-no-edges: {<<: *brief, edge_weight: 0}
  brief-unfiltered: {<<: *brief, filter_augment_db: 0}
  brief-no-others: {<<: *brief, mixing: {<<: *crowded, others: 0}}
  brief-no-distractors: {<<: *brief, mixing: {<<: *crowded, others: 0, distractors: 0}}
  # The mean teacher in miniature.
  demo:
    architecture:
      filters: [8, 16, 16, 32]
      gru_units: 32
      gru_layers: 1
      dropout: 0
      linear_deviation: 0.2
      batch_norm_momentum: 0.1
      normalise_level: true
      bandwidth: 0.92
    # In so short a training, weak clips make some seeds lose a class.
    batch: {weak: 0, unlabelled: 1, strong: 4}
    crop_seconds: 2.5
    label_encoding: share
    edge_weight: 5
    optimiser: muon
    schedule: cosine
    learning_rate: 1.5e-2
    epochs: 2
    steps_per_epoch: 80
    ramp_epochs: 2
    teacher_decay: 0.9
    training_share: 1

# Each resolution is also a model, and each model a system of one member.
systems:
  3res: {members: [T++, BS, F++]}
  5res: {members: [T++, T+, BS, F+, F++]}
  5xBS: {members: [BS, BS, BS, BS, BS]}
  5res-thr: {members: [T++, T+, BS, F+, F++], decoder: tuned}
  practical-tuned: {members: [practical], decoder: practical}
  practical-unweighted: {members: [practical], decoder: unweighted}
  practical-untuned: {members: [practical], decoder: events-first}
  practical-median: {members: [practical], decoder: tuned-median}

decoders:
  paper: {threshold: 0.5, median_seconds: 0.45}
  tuned: {tune: [threshold]}
  tuned-median: {tune: [threshold, median_seconds]}
  events-first: {method: events_first}
  practical: &fitted
    method: events_first
    exact_edges: true
    tune: [threshold, edge_seconds, merging]
    sharing: 1
    false_alarm_weight: 2
    calibrate: true
  unweighted: {<<: *fitted, false_alarm_weight: 1}
