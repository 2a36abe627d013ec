# Completion for perch. The words come from its own help, so they are never out of date.
# shellcheck shell=bash

_perch_listed() { # PERCH HEADING PATTERN [COMMAND]
    "$1" "${@:4}" --help 2>/dev/null | sed -n "/^$2:/,/^\$/p" | grep -oE "$3" | tr -s ' ,' '\n'
}

_perch() {
    local words
    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        words=$(_perch_listed "$1" Commands '^  [a-z-]+')
    elif [[ $3 == --format ]]; then
        words=$(_perch_listed "$1" Formats '^  [a-z]+' export)
    elif [[ $3 == -t || $3 == --tool ]]; then
        words=$(_perch_listed "$1" Tools '^  [a-z]+' run)
    elif [[ $3 == -p || $3 == --pid ]]; then
        words=$(cd /proc && echo [0-9]*)
    elif [[ $2 == -* ]]; then
        words=$(_perch_listed "$1" Options '^(  -., | {6})--[a-z-]+' "${COMP_WORDS[1]}")
    else
        return
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}

complete -o default -F _perch perch
