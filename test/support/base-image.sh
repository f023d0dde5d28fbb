#!/usr/bin/env bash
# Fills the folder $1 with a stand-in for the Dockerfile's base image, so that a build pulls nothing:
# this machine's Node and npm, and the few programs that the build's steps call.
set -euo pipefail
root=$1

mkdir -p "$root"/{bin,etc,proc,root,tmp,usr/bin,usr/local/bin,usr/local/lib}
for program in node sh env find; do
  real=$(readlink -f "$(type -P "$program")")
  # At their own paths, where a program that finds its libraries relative to itself expects them.
  { echo "$real" && ldd "$real" | grep -o '/[^ ]*'; } | xargs realpath -s | xargs cp -L --parents -t "$root"
  for link in "/bin/$program" "/usr/bin/$program"; do [[ -e $root$link ]] || ln -s "$real" "$root$link"; done
done
cp -RL "$(dirname "$(readlink -f "$(type -P npm)")")/.." "$root/usr/local/lib/npm"
ln -s ../lib/npm/bin/npm-cli.js "$root/usr/local/bin/npm"
echo 'root:x:0:0::/root:/bin/sh' >"$root/etc/passwd"
chmod -R a+rX "$root"
