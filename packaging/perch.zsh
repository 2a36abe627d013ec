#compdef perch
# The words come from perch's own help, so they are never out of date.

_perch_listed() { # HEADING PATTERN [COMMAND]
    reply=($($words[1] $3 --help 2>/dev/null | sed -n "/^$1:/,/^\$/p" | grep -oE $2 | tr , ' '))
}

local -a reply
if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
    _perch_listed Commands '^  [a-z-]+'
elif [[ $words[CURRENT-1] == --format ]]; then
    _perch_listed Formats '^  [a-z]+' export
elif [[ $words[CURRENT-1] == (-t|--tool) && $PREFIX != [./~]* ]]; then
    _perch_listed Tools '^  [a-z]+' run
elif [[ $words[CURRENT-1] == (-p|--pid) ]]; then
    _pids
    return
elif [[ $PREFIX == -* ]]; then
    _perch_listed Options '^(  -., | {6})--[a-z-]+' $words[2]
else
    _files
    return
fi
compadd -a reply
