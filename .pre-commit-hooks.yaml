- id: caveat
  name: caveat check
  description: Point to the added lines that are worth a second look. Needs caveat on PATH.
  entry: caveat check --pre-commit
  language: system
  types: [text]
  require_serial: true
