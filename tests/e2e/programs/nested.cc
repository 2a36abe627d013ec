// Functions that are inlined into one another, many deep.
#include "check.h"

#include <algorithm>
#include <map>
#include <vector>

int main()
{
    std::map<int, std::vector<int>> groups;
    for (int number = 0; number < 500; number++)
        groups[number % 7].push_back(number * 37 % 101);
    for (auto &[key, group] : groups) {
        std::sort(group.begin(), group.end());
        CHECK(std::is_sorted(group.begin(), group.end()));
    }
    return 0;
}
