- id: flow-assembler
  name: Check Langflow flows
  description: Checks saved Langflow flows. Their code runs only in the sandbox.
  # These flags are not in `args`, which a user's own would replace. The ignored codes tell of the hook's own
  # environment, which lacks the packages that components import, and not of the flow.
  entry: flow-assembler check --untrusted --ignore missing-package,run-needs-package,not-constructed
  language: python
  files: (^|/)flows/.+\.json$
  require_serial: true
