# What the scripts beside this file share. Each starts by sourcing it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

root=github.com/winnow/winnow

# The directories of all modules, and of the published ones. The others only test and measure.
modules=$(git ls-files --cached --others --exclude-standard go.mod '*/go.mod' | xargs -n1 dirname)
contrib=$(dirname contrib/*/go.mod)

scratch=$(mktemp -d)
trap 'chmod -R u+w "$scratch"; rm -rf "$scratch"' EXIT

fail() {
  echo "$0: $*" >&2
  exit 1
}

# tool PACKAGE VERSION prints the path of a program, which it builds on first use.
tool() {
  local dir
  dir="$(dirname "$(go env GOCACHE)")/winnow-tools/$2"
  [ -x "$dir/${1##*/}" ] || GOBIN="$dir" go install "$1@$2" || return
  echo "$dir/${1##*/}"
}

# serve_checkout makes Go fetch Winnow from the history of HEAD, as the branch main, and ask
# no proxy or checksum database about it. It sets only this process's environment.
serve_checkout() {
  git init -q --bare --initial-branch=main "$scratch/origin"
  git push -q --no-verify "$scratch/origin" HEAD:refs/heads/main $(git tag --merged HEAD)
  export GOWORK=off GOPRIVATE=${root%/*} GONOPROXY=${root%/*} GONOSUMDB=${root%/*} GIT_ALLOW_PROTOCOL=file
  export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$scratch/origin.insteadOf" GIT_CONFIG_VALUE_0="https://$root"
}
