name: genepanel
channels: [conda-forge]
dependencies:
  - python=3.14
  - pip
  # The pinned versions are those that made the stored runs and the notebooks' outputs.
  - pip: ["-c constraints.txt", "-e .[book,test]"]
