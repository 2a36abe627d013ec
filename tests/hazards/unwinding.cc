// C++ exceptions through frames that were made on either side of a window's edge.
#include "hazard.h"

#include <stdexcept>

namespace
{

constexpr int depth = 8;

struct Counted {
    int &destroyed;

    ~Counted()
    {
        hazard_work(5);
        destroyed++;
    }
};

OPAQUE void throw_from(int levels, int &destroyed)
{
    Counted counted{destroyed};
    hazard_work(10);
    if (levels == 1)
        throw std::range_error("bottom");
    if (levels > 1)
        throw_from(levels - 1, destroyed);
}

void throw_and_catch()
{
    int destroyed = 0;
    try {
        throw_from(depth, destroyed);
        CHECK(!"nothing was thrown");
    } catch (const std::exception &error) {
        CHECK(destroyed == depth && strcmp(error.what(), "bottom") == 0);
    }
}

} // namespace

int main()
{
    hazard_must_trace("__cxa_throw");
    hazard_spawn(throw_and_catch);
    hazard_repeat(throw_and_catch);
    return hazard_passed();
}
