#!/usr/bin/env bash
# Build dist/firedamp-VERSION-MACHINE.tar.gz: all that a gateway with no internet needs.
#
#   PYTHON    a Python with pip, of any architecture       (python3)
#   MACHINE   the gateway's: aarch64 or x86_64             (aarch64)
#   PYTHONS   the versions that the gateway may have       (3.11 3.12 3.13)
#   DIST      where the archive goes                       (dist)
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
machine=${MACHINE:-aarch64}
pythons=${PYTHONS:-3.11 3.12 3.13}
dist=${DIST:-$root/dist}
pip=("${PYTHON:-python3}" -m pip --quiet --disable-pip-version-check)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${pip[@]}" wheel --no-deps --wheel-dir "$work" "$root"
wheel=$(echo "$work"/firedamp-*.whl)
version=$(basename "$wheel" | cut -d- -f2)
name=firedamp-$version-$machine
folder=$work/$name

# pip comes along, since Debian's Python has neither it nor ensurepip until asked.
for python in $pythons; do
  "${pip[@]}" download --dest "$folder/wheels" --constraint "$root/constraints.txt" \
    --python-version "$python" --only-binary :all: --platform "manylinux_2_28_$machine" \
    --platform "manylinux_2_27_$machine" --platform "manylinux2014_$machine" "$wheel" pip==25.2
done

cp "$root"/deploy/archive/{install.py,firedamp.service} "$folder"
cp -R "$root"/{CHANGELOG.md,configs,docs,examples} "$root/deploy/mosquitto" "$folder"
"${pip[@]}" install --target "$work/tools" --constraint "$root/constraints.txt" pyelftools
PYTHONPATH=$work/tools "${pip[0]}" "$root/deploy/archive/describe.py" "$folder/wheels" \
  "$version" "$machine" "$pythons" > "$folder/release.json"
(cd "$folder" && sha256sum install.py firedamp.service release.json wheels/* > SHA256SUMS)

mkdir -p "$dist"
tar -C "$work" --owner=0 --group=0 --exclude __pycache__ -cf - "$name" | gzip -1 > "$work/archive"
mv "$work/archive" "$dist/$name.tar.gz"
echo "$dist/$name.tar.gz"
