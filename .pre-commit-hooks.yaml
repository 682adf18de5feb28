- id: caveat
  name: caveat check
  description: Point to the added lines that are worth a second look. Needs caveat on PATH.
  # A flag follows --diff, so that it does not take the first file for a patch.
  entry: caveat check --diff --format text
  language: system
  types: [text]
  require_serial: true
