name: test
on:
  push: {branches: [main]}
  pull_request:
permissions:
  contents: read
jobs:
  sandbox:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      matrix:
        include:
          - {python: "3.11", targets: test test-lowest}
          - {python: "3.13", targets: test}  # Some of the lowest versions have no wheels for it.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "${{ matrix.python }}"}
      - run: .ci/run ${{ matrix.targets }}
      - run: make demo
  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - uses: helm/kind-action@v1
        with: {install_only: true, version: v0.30.0}
      - run: make e2e-kind
  image:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: helm/kind-action@v1
        with: {install_only: true, version: v0.30.0}
      - uses: azure/setup-helm@v4
      - run: make e2e-image
  windows:
    runs-on: windows-latest
    timeout-minutes: 15
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install --constraint constraints.txt .
      - run: |
          muster --help
          muster queues --snapshot tests/explain/snapshot-format-1.json
          muster why train --snapshot tests/explain/snapshot-format-1.json
          muster check --offline -f examples/job.yaml
