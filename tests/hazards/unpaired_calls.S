/* Calls and returns that do not pair up, with windows opening and closing among them. */
#include "hazard.inc"
#include "odd_returns.inc"

hazard_main odd_returns
