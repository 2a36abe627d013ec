/* Built with ThreadSanitizer, which refuses to start if it finds a mapping in an odd place. */
#include <stdio.h>

int main(void)
{
    return puts("started") < 0;
}
