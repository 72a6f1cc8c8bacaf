#!/usr/bin/env bash
# Installs the programs that the checks need, from conda-forge, under $SQLBERG_TOOLS.
# What is already there is left alone.
#
#   install.sh [dev] [py] [s3] [trino] [postgres]     no argument: all of them
set -euo pipefail

tools=${SQLBERG_TOOLS:-$HOME/.cache/sqlberg/tools}

# conda FOLDER SPEC... makes $tools/FOLDER hold those packages.
conda() {
  local prefix=$tools/$1 verb=create
  shift
  # The stamp is written last, so an interrupted install is tried again.
  if [[ -f $prefix/.installed && $(<"$prefix/.installed") == "$*" ]]; then
    return
  fi
  if ! command -v micromamba >/dev/null; then
    echo "install.sh: micromamba is needed to install $*; install it, put it on PATH and try again" >&2
    exit 1
  fi
  if [[ -d $prefix/conda-meta ]]; then
    verb=install
  fi
  echo "installing $* in $prefix" >&2
  micromamba "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/.installed"
}

java17() {
  if [[ $(java -version 2>&1) != *'version "17.'* ]]; then
    conda java openjdk=17
  fi
}

postgres() {
  if compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || command -v initdb >/dev/null; then
    return
  fi
  if [[ $EUID == 0 ]] && command -v apt-get >/dev/null; then
    # PostgreSQL will not run as root, and other users cannot reach root's home.
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends postgresql
  else
    conda postgres postgresql
  fi
}

if (($# == 0)); then
  set -- dev py s3 trino postgres
fi
for group; do
  case $group in
  dev) conda dev go-task golangci-lint=2.12.2 shellcheck ;;
  py) conda py python=3.13 pyiceberg=0.11.1 pyarrow sqlalchemy psycopg2 pymssql ruff mypy ;;
  s3) conda s3 minio-server ;;
  trino)
    conda trino --no-deps trino-server=434
    java17
    ;;
  postgres) postgres ;;
  *)
    echo "install.sh: unknown group '$group'; choose from dev, py, s3, trino, postgres" >&2
    exit 2
    ;;
  esac
done
