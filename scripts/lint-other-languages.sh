#!/bin/sh
# Lints the shell scripts, Python and C, which Biome cannot. It needs Debian's shellcheck, pyflakes3 and gcc.
set -eu
cd "$(dirname "$0")/.."
find .ci examples infra scripts -name node_modules -prune -o \( -name '*.sh' -o -path .ci/run \) -exec shellcheck {} +
pyflakes3 examples
gcc -fsyntax-only -Wall -Wextra -Werror libs/sandbox/relay/*.c
