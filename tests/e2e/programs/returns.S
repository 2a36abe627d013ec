/* Odd returns, three times over: the first run meets untranslated code, and the later ones
 * meet what the first left behind. */
#include "assembly.inc"
#include "odd_returns.inc"

function main
    .rept 3
    call_function odd_returns
    .endr
end_function main
