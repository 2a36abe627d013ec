// A profile that is known beforehand: of a million rounds, every tenth takes the rare path.
#include "check.h"

namespace shop
{

static unsigned takings;

OPAQUE void refund(unsigned amount)
{
    takings -= amount;
}

OPAQUE void sell(unsigned amount)
{
    takings += amount;
}

OPAQUE void serve(unsigned customers)
{
    for (unsigned customer = 0; customer < customers; customer++) {
        if (customer % 10 == 0)
            refund(1);
        else
            sell(2);
    }
}

} // namespace shop

int main()
{
    shop::serve(1000000);
    CHECK(shop::takings == 1700000);
    printf("%u\n", shop::takings);
    return 0;
}
