version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
formatters:
  enable:
    - gofmt
run:
  allow-parallel-runners: true
  timeout: 20m
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
