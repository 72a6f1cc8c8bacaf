version: "3"

vars:
  TOOLS:
    sh: echo "${SQLBERG_TOOLS:-$HOME/.cache/sqlberg/tools}"
  VERSION:
    sh: git describe --tags --always --dirty 2>/dev/null || echo unknown

tasks:
  default:
    silent: true
    cmds:
      - '"{{.TASK_EXE}}" --list'

  build:
    desc: Build bin/sqlberg, a static binary
    cmds:
      - CGO_ENABLED=0 go build -trimpath -ldflags "-X main.release={{.VERSION}}" -o bin/sqlberg ./cmd/sqlberg

  release:
    desc: Build archives for Linux, macOS and Windows in dist/, with checksums (task release -- linux/arm64)
    cmds:
      - deploy/release.sh "{{.VERSION}}" {{.CLI_ARGS}}

  generate:
    desc: Write the manifest's JSON Schema and reference page from the tags in manifests/
    cmds:
      - go generate ./manifests

  test:
    desc: Run the tests that need only Go
    cmds:
      - go test {{.CLI_ARGS}} ./...

  lint:
    desc: Check all Go, Python, Java and shell code, the workflows and the deployment files
    env:
      # A shared cache reports another checkout's paths, and then misses its nolint comments.
      GOLANGCI_LINT_CACHE: "{{.ROOT_DIR}}/.task/golangci-lint"
    vars:
      FILES: git ls-files -z --cached --others --exclude-standard --
    cmds:
      - testing/services/install.sh dev py trino hive linters
      - '"{{.TOOLS}}/dev/bin/golangci-lint" run ./...'
      - go vet -tags e2e ./...
      # Of the release's platforms, the one that portable-looking code breaks.
      - CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -trimpath -o /dev/null ./cmd/sqlberg
      - '"{{.TOOLS}}/py/bin/ruff" check .'
      - '"{{.TOOLS}}/py/bin/ruff" format --check .'
      - '{{.FILES}} "*.py" | xargs -0 "{{.TOOLS}}/py/bin/mypy"'
      - '{{.FILES}} "*.sh" .ci/run | xargs -0 "{{.TOOLS}}/dev/bin/shellcheck"'
      - '"{{.TOOLS}}/linters/bin/yamllint" --strict deploy .github'
      - '"{{.TOOLS}}/linters/bin/actionlint" -shellcheck "{{.TOOLS}}/dev/bin/shellcheck" .github/workflows/*'
      - ACCEPT_EULA=N "{{.TOOLS}}/linters/bin/docker-compose" --file deploy/compose/compose.yaml config --quiet
      - task: lint-java
        vars: {CLASS: RestCatalog, JARS: "{{.TOOLS}}/trino/opt/trino-server/plugin/iceberg"}
      - task: lint-java
        vars: {CLASS: Metastore, JARS: "{{.TOOLS}}/hive/pyspark/jars"}

  lint-java:
    internal: true
    cmds:
      # The two checks left out are of the jars, which lack their optional dependencies.
      - >-
        PATH="{{.TOOLS}}/java/bin:$PATH" javac -Xlint:all,-path,-classfile -Werror -proc:none -d .task/java
        -cp "{{.JARS}}/*:{{.JARS}}/hdfs/*" testing/services/java/{{.CLASS}}.java

  e2e:
    desc: Check the real binary on every catalog and store, with Trino and PyIceberg (task e2e -- -run Chinook)
    env:
      SQLBERG_TEST_PYTHON: "{{.TOOLS}}/py/bin/python"
    cmds:
      - testing/services/install.sh py s3 trino postgres seaweedfs azurite gcs hive ssh kerberos prometheus kubernetes
      - go test {{.CLI_ARGS}} ./testing/sqlsim/...
      - go test -tags e2e -count=1 -run OnServers {{.CLI_ARGS}} ./catalog/...
      # The test cache cannot see the sources of the binary that these tests build.
      - go test -tags e2e -count=1 -timeout 15m -v {{.CLI_ARGS}} ./testing/e2e/...

  soak:
    desc: Run 10,000 random histories, 2,000 more from the log, and kill the real binary 1,000 times (task soak -- -seed 50000)
    cmds:
      - go test -count=1 -timeout 3h -v ./testing/model -histories 10000 -log-histories 2000 -kills 1000 {{.CLI_ARGS}}

  endure:
    desc: Keep a service under writes for 20 minutes, and check that its memory, goroutines and open files stay flat
    cmds:
      - go test -count=1 -timeout 40m -v -run TestEndurance ./testing/model -endure 20m {{.CLI_ARGS}}

  fuzz:
    desc: Fuzz the row tap, the log's decoders and the readers of a table's stored state, for a minute each
    cmds:
      - go test ./source/rowtap -run '^$' -fuzz FuzzReply -fuzztime 1m -fuzzminimizetime 10x
      - go test ./source/tlog -run '^$' -fuzz FuzzImage -fuzztime 1m -fuzzminimizetime 10x
      - go test ./source/tlog -run '^$' -fuzz FuzzTracker -fuzztime 1m -fuzzminimizetime 10x
      - go test ./catalog -run '^$' -fuzz FuzzCheckpoint -fuzztime 1m -fuzzminimizetime 10x
      - go test ./pipeline -run '^$' -fuzz FuzzState -fuzztime 1m -fuzzminimizetime 10x

  bench:
    desc: Measure the real binary beside turbodbc and a plain Go baseline (task bench -- -help)
    deps: [build]
    cmds:
      - testing/services/install.sh s3 trino postgres turbodbc
      - CGO_ENABLED=0 go run ./testing/bench -sqlberg bin/sqlberg {{.CLI_ARGS}}
