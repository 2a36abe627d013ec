// An exception that runs destructors, is caught, and is thrown again.
#include "check.h"

namespace
{

int destroyed;

struct Guard {
    ~Guard()
    {
        destroyed++;
    }
};

OPAQUE void throw_from(int depth)
{
    Guard guard;
    if (depth == 0)
        throw 42;
    if (depth > 0)
        throw_from(depth - 1);
}

OPAQUE void pass_on()
{
    try {
        throw_from(2);
    } catch (int &value) {
        value++;
        throw;
    }
}

} // namespace

int main()
{
    try {
        pass_on();
    } catch (int value) {
        CHECK(value == 43 && destroyed == 3);
        return 0;
    }
    return 1;
}
