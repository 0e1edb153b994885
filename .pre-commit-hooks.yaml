- id: aes-check
  name: aes check
  description: Check the skills and tests that the changed files belong to.
  entry: aes check --allow-empty
  language: python
  require_serial: true
