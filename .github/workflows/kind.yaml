name: Stock images on kind

on:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * 1" # The stock images change under their tags.
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.engine }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # One engine for each runner, whose disk cannot hold every image three times.
        include:
          - {engine: MySQL, tests: not opensearch and not elasticsearch and not cassandra}
          - {engine: OpenSearch, tests: opensearch}
          - {engine: Elasticsearch, tests: elasticsearch}
          - {engine: Cassandra, tests: cassandra}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Raise the limits that several nodes and the search servers need
        run: sudo sysctl vm.max_map_count=1048576 fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
      - uses: helm/kind-action@v1
        with:
          cluster_name: e2e
          config: .github/kind/cluster.yaml
          wait: 180s
      - name: Build the image, install the operator, and run the demo
        run: |
          ./dev demo --context kind-e2e
          kubectl --context kind-e2e --namespace pilotage-demo delete mysqlcluster shop
      - name: Route this machine to the pods, the Services and the DNS
        run: .github/kind/route kind-e2e
      - run: ./dev test --context kind-e2e --routed -k "$TESTS"
        env:
          TESTS: ${{ matrix.tests }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: kind-${{ matrix.engine }}
          path: test-artifacts
