version: "2"

linters:
  enable: [errorlint, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      ignore-rules: [licence]
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable: [gofmt]
