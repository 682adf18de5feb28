- id: caveat
  name: caveat check
  description: Report what the commit breaks. Needs caveat on PATH.
  entry: caveat check --pre-commit
  language: system
  types: [text]
  require_serial: true
  always_run: true  # A commit that only removes files names none.
