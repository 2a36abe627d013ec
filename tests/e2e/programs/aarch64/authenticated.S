/* Three times over: the first run meets untranslated code. */
#include "assembly.inc"
#include "authenticated.inc"

function main
    .rept 3
    bl authenticated_branches
    .endr
end_function main
