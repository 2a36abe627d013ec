/* Return addresses and code pointers are signed natively and checked in the cache, and the reverse.
 */
#include "hazard.inc"
#include "authenticated.inc"

hazard_main authenticated_branches
