- id: lanelog
  name: lanelog
  description: Refuses a commit while a blocker stands on what is being committed. Needs lanelog on the PATH.
  entry: lanelog hook git
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
