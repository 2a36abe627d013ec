#!/bin/bash
# `install.sh install PERCH PREFIX` puts everything in place, within DESTDIR if that is set.
# `install.sh uninstall PERCH PREFIX` takes it away. The library and perch.pc were built beside PERCH.
set -euo pipefail

action=$1 perch=$2 prefix=$3
here=$(dirname "$0")
built=$(dirname "$perch")
root=${DESTDIR-}$prefix
units=${UNIT_FOLDER:-$prefix/lib/systemd/system}

put() { # MODE DESTINATION COMMAND_THAT_PRINTS_IT...
    if [[ $action == uninstall ]]; then
        rm -f "$2"
    else
        "${@:3}" | install -D -m "$1" /dev/stdin "$2"
    fi
}

link() { # DESTINATION TARGET
    if [[ $action == uninstall ]]; then rm -f "$1"; else ln -sfn "$2" "$1"; fi
}

# The loader finds a library under /usr by itself.
package_config() {
    local absolute
    absolute=$(realpath --canonicalize-missing --no-symlinks "$prefix")
    echo "prefix=${absolute// /\\ }"
    if [[ $absolute == /usr ]]; then sed 's/ -Wl,-rpath,[^ ]*//'; else cat; fi <"$built/perch.pc"
}

manual() { # SUMMARY [COMMAND]
    help2man --no-info --name "$1" --help-option "${2-} --help" --source "$("$perch" --version)" \
        --version-string "$("$perch" --version | cut -d' ' -f2)" "$perch" |
        sed "/^\.TH/s/PERCH/PERCH${2:+-${2^^}}/; /^\.SH NAME/{n;s/perch/perch${2:+-$2}/}"
    echo '.SH "SEE ALSO"'
    echo "${2:+perch(1), and }the pages in $prefix/share/doc/perch"
}

put 755 "$root/bin/perch" cat "$perch"
put 644 "$root/lib/libperch.so.0" cat "$built/libperch.so.0"
link "$root/lib/libperch.so" libperch.so.0
put 644 "$root/lib/pkgconfig/perch.pc" package_config
for header in "$here"/../include/perch/*.h; do
    put 644 "$root/include/perch/${header##*/}" cat "$header"
done
for example in "$here"/../examples/{*.bt,*.c,library/*.c}; do
    put 644 "$root/share/doc/perch/${example#"$here"/../}" cat "$example"
done
put 644 "$root/share/bash-completion/completions/perch" cat "$here/perch.bash"
put 644 "$root/share/zsh/${ZSH_FOLDER:-site-functions}/_perch" cat "$here/perch.zsh"
put 644 "${DESTDIR-}$units/perch-agent.service" sed "s|@BINDIR@|$prefix/bin|" "$here/perch-agent.service"
put 644 "$root/share/doc/perch/copyright" cat "$here/../LICENSE"
put 644 "$root/share/doc/perch/README.md" cat "$here/../README.md"
for page in "$here"/../docs/*; do
    put 644 "$root/share/doc/perch/docs/${page##*/}" cat "$page"
done
put 644 "$root/share/man/man1/perch.1" manual "record the exact branches of a running program"
"$perch" --help | sed -n '/^Commands:/,/^  help /s/^  //p' | grep -v '^help ' |
    while read -r command summary; do
        put 644 "$root/share/man/man1/perch-$command.1" manual "${summary,}" "$command"
    done
