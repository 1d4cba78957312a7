# conda env create --file envs/mrsed.yaml
# pip runs in this file's folder, so it installs the checkout above at the pinned versions.
name: mrsed
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable ..
