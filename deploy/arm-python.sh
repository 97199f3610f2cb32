#!/usr/bin/env bash
# Make DIR/python, Debian's arm64 Python under qemu, as bare as a gateway's: no pip, no ensurepip.
# usage: arm-python.sh DIR       Needs Debian and qemu-user-static; no binfmt, chroot or root.
set -euo pipefail
mkdir -p "${1:?usage: arm-python.sh DIR}"/{apt/lists/partial,apt/archives/partial,root/proc}
folder=$(realpath "$1")
root=$folder/root

# An apt with its own, empty state fetches every dependency and leaves the host's alone.
touch "$folder/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
     -o "Dir::State=$folder/apt" -o "Dir::State::status=$folder/apt/status"
     -o "Dir::Cache=$folder/apt" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends python3 libstdc++6
for package in "$folder"/apt/archives/*.deb; do
  dpkg --extract "$package" "$root"
done

# LiteRT crashes on an x86 /proc/cpuinfo. qemu looks under its -L folder first, so describe the
# cores there as a Raspberry Pi 4's.
for core in $(seq 0 $(($(nproc --all) - 1))); do
  cat <<CORE
processor	: $core
Features	: fp asimd evtstrm crc32 cpuid
CPU implementer	: 0x41
CPU architecture: 8
CPU variant	: 0x0
CPU part	: 0xd08
CPU revision	: 3

CORE
done > "$root/proc/cpuinfo"

# With -0 Python takes this script for itself, so it finds its library and can start itself again.
launcher=$root/usr/bin/python3-qemu
printf '#!/bin/bash\nexec qemu-aarch64-static -cpu cortex-a72 -L %q -0 %q %q "$@"\n' \
  "$root" "$launcher" "$root/usr/bin/python3" > "$launcher"
chmod +x "$launcher"
ln -sf "$launcher" "$folder/python"
