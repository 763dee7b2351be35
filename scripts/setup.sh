# Sourced by the other scripts: makes .venv match pyproject.toml and the pins, and sets $root and $venv.
# It keeps to bash 3.2 and to tools that BSD has too, as on macOS.
root=$(CDPATH= cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

find_python() {
  local candidate
  for candidate in ${PYTHON:+"$PYTHON"} $([ -n "${PYTHON:-}" ] || echo python3 python3.13 python3.12 python3.11 python); do
    if "$candidate" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "ktbench needs Python 3.11, 3.12 or 3.13, but found: $("${PYTHON:-python3}" --version 2>&1)." >&2
  echo "Install one of those, or name it: PYTHON=/path/to/python3.12 $0" >&2
  return 2
}

is_ready() { [ -x "$venv/bin/python" ] && [ "$(cat "$venv/.ready" 2>/dev/null)" = "$wanted" ]; }

install() {
  # A set-up that was cut short can leave half a package that pip takes for whole, so start again.
  if [ -e "$venv/.installing" ] || ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
    local python
    python=$(find_python) || exit 2
    "$python" -m venv --clear "$venv" || exit 1
  fi
  echo "Installing ktbench into .venv. This takes a few minutes, once."
  rm -f "$venv/.ready"
  touch "$venv/.installing"
  (cd "$root" && "$venv/bin/python" -m pip install --quiet --constraint scripts/constraints.txt \
    --editable ".[joblib,optuna,postgres,serve,slurm,tensorboard,xgboost,dev]") || exit 1
  echo "$wanted" >"$venv/.ready"
  rm "$venv/.installing"
}

# The folder is part of the stamp because a venv stops working when it is moved.
wanted="$root $(cat "$root/pyproject.toml" "$root/scripts/constraints.txt" | cksum)"
is_ready || (
  if command -v flock >/dev/null; then flock 9; fi
  is_ready || install
) 9>"$root/.venv.lock" >&2 || exit  # in bash 3.2, set -e lets a failed subshell pass
