#!/bin/sh
# `list.sh FILE...` prints the header that tells src/tool/builtin.c which tools to carry.
set -eu

printf '#define EACH_BUILTIN_TOOL(DO)'
for file; do
    printf ' DO(%s, "%s")' "$(basename "$file" .stripped)" "$(realpath "$file")"
done
printf '\n/* %s */\n' "$(cat "$@" | cksum)"
