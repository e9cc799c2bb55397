#!/usr/bin/env bash
# Runs every fuzzer, one after the other, and lists those that failed.
# Usage: bash internal/checks/soak/fuzz.sh [TIME_FOR_EACH [PATTERN [FLAGS OF go test]]]
set -euo pipefail
cd "$(dirname "$0")/../../.."

time=${1:-10s} pattern=${2:-.}
if ! targets=$(grep -rEo --include='*_test.go' '^func Fuzz\w+' . | sed -E 's|/[^/]*:func | |' | sort | grep -E -- "$pattern"); then
  echo "no fuzzer's folder or name matches $pattern" >&2
  exit 2
fi

output=$(mktemp)
trap 'rm -f "$output"' EXIT

fuzz() {
  # By default, a run can spend a minute on shrinking one input that is merely new.
  go test -C "$1" -run '^$' -fuzz "^$2\$" -fuzztime "$time" -fuzzminimizetime 100x "${@:3}" </dev/null | tee "$output"
}

# Go's fuzzer sometimes reports the end of its own time as a failure, with no input.
only_ran_out() { grep -qx ' *context deadline exceeded' "$output" && ! grep -q 'Failing input' "$output"; }

failed=()
while read -r folder name; do
  echo "== $folder $name"
  fuzz "$folder" "$name" "${@:3}" || { only_ran_out && fuzz "$folder" "$name" "${@:3}"; } || failed+=("$folder $name")
done <<<"$targets"

if [ ${#failed[@]} -gt 0 ]; then
  printf 'FAILED %s\n' "${failed[@]}"
  exit 1
fi
