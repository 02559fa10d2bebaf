- id: lanelog
  name: lanelog
  description: Refuses a commit while a blocker stands on what is being committed. Does nothing where lanelog is not on the PATH.
  entry: sh -c 'if command -v lanelog >/dev/null 2>&1; then lanelog hook git || exit; fi'
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit]
