- id: flow-assembler
  name: Check Langflow flows
  description: Checks the structure and the code of saved Langflow flows, and runs none of that code.
  entry: flow-assembler check
  # The hook's own environment lacks the packages that components import.
  args: [--no-instantiate]
  language: python
  files: (^|/)flows/.+\.json$
  require_serial: true
