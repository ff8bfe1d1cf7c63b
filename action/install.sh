#!/usr/bin/env bash
# Installs the Action into a folder of its own: install.sh FOLDER
#
# The Action holds a write token, so every package must match a hash in the two lock files, and
# none is built from source. pip fetches only uv, which installs the rest several times faster.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
locked=(--quiet --require-hashes --only-binary :all: --no-deps)

# Away from the workspace, none of its settings or modules can be picked up.
mkdir -p "$1"
cd "$1"
trap 'echo "owner-router did not install with this Python. It needs CPython 3.11 to 3.14 with pip," \
  "on Linux with glibc 2.28 or newer (not musl, as in Alpine) or macOS 15 on Arm." >&2' ERR
python=$(python3 -I -c 'import sys; print(sys.executable); sys.exit(sys.version_info < (3, 11))')

# A job that uses the Action twice installs it once.
[[ $(cat installed 2>/dev/null) != "$here" ]] || exit 0

PIP_ROOT_USER_ACTION=ignore "$python" -I -m pip install "${locked[@]}" --no-compile \
  --disable-pip-version-check --upgrade --target installer --requirement "$here/installer.txt"
if [[ -n ${PIP_INDEX_URL:-} ]]; then
  export UV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$PIP_INDEX_URL}
fi
installer/bin/uv venv --quiet --no-project --clear --python "$python" venv
installer/bin/uv pip install "${locked[@]}" --python venv --requirement "$here/requirements.txt"

# owner-router itself runs from this checkout, since building it would need more packages.
packages=(venv/lib/python*/site-packages)
dirname "$here" >"${packages[0]}/owner-router.pth"
echo "$here" >installed
