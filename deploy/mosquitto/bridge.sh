#!/bin/sh
# Print bridge.conf for one face. The password is asked for, or read from standard input.
#
#   sh bridge.sh face-7 surface.mine.example > site-bridge.conf
set -eu
fail() { printf '%s\n' "$1" >&2; exit 2; }

[ $# -eq 2 ] || [ $# -eq 3 ] || fail "usage: bridge.sh GATEWAY SURFACE[:PORT] [AGENT_CONFIG]"
face=$1 surface=$2 config=${3:-/etc/firedamp/firedamp.toml} template=$(dirname "$0")/bridge.conf
[ -s "$template" ] || fail "$template is missing or empty: was the output sent to it?"
case $face in
  '' | *[[:space:]/+#%:]*) fail "GATEWAY is a topic level and a login: no space or / + # % :" ;;
esac
if [ -r "$config" ]; then
  own=$(sed -n "s/^gateway *= *[\"']\([^\"']*\).*/\1/p" "$config")
  [ "${own:-$face}" = "$face" ] || fail "$config names the gateway $own, so $face would send nothing"
fi
case $surface in
  '' | *[[:space:]/]*) fail "SURFACE is the name in the surface broker's certificate" ;;
  *:*) ;;
  *) surface=$surface:8883 ;;
esac

if [ -t 0 ]; then
  trap 'stty echo; echo >&2' EXIT
  trap 'exit 130' INT
  stty -echo
  printf "The password of %s at the surface: " "$face" >&2
fi
IFS= read -r password || true
[ -n "$password" ] || fail "no password was given"

while IFS= read -r line; do
  case $line in
    '#'*) ;;
    'address '*) line="address $surface" ;;
    'remote_password '*) line="remote_password $password" ;;
    *face-7*) line=${line%%face-7*}$face${line#*face-7} ;;
  esac
  printf '%s\n' "$line"
done < "$template"
