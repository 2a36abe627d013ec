/* Leaks, and blocks that are given back in the wrong way. */
#include "faults.h"

#include <cstdlib>
#include <cstring>
#include <memory>
#include <search.h>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define DEFINITE "Leak_DefinitelyLost"

namespace
{

struct node {
    node *next;
    long payload[3];
};

struct noisy {
    long value = 1;
    ~noisy()
    {
        act();
    }
};

struct first_base {
    virtual ~first_base() = default;
    long first = 1;
};

struct second_base {
    virtual ~second_base() = default;
    long second = 2;
};

struct derived : first_base, second_base {
};

void *volatile roots[32];
size_t root_count;

template <typename T> T *hidden(T *pointer)
{
    return static_cast<T *>(hide(pointer));
}

/* It is lost if the program is faulty. */
void keep(const void *pointer, bool is_faulty)
{
    roots[root_count++] = is_faulty ? nullptr : hide(pointer);
    hide(pointer);
}

} // namespace

FAULT(free_what_is_new, "MismatchedFree")
{
    int *number = hidden(new int(1));
    is_faulty ? free(hidden(number)) : delete number;
    act();
}

FAULT(delete_what_is_allocated, "MismatchedFree")
{
    int *number = hidden(static_cast<int *>(malloc(sizeof(int))));
    is_faulty ? delete hidden(number) : free(number);
    act();
}

FAULT(delete_array_as_one, "MismatchedFree")
{
    int *numbers = hidden(new int[8]);
    is_faulty ? delete hidden(numbers) : delete[] numbers;
    act();
}

FAULT(delete_one_as_array, "MismatchedFree")
{
    int *number = hidden(new (std::nothrow) int);
    is_faulty ? delete[] hidden(number) : delete number;
    act();
}

FAULT(delete_twice, "InvalidFree")
{
    long *number = hidden(new long);
    delete hidden(number);
    delete hidden(is_faulty ? number : nullptr);
    act();
}

FAULT(write_past_new_array, "InvalidWrite")
{
    std::unique_ptr<short[]> numbers(hidden(new short[5]));
    WRITE(short, numbers.get() + 4 + is_faulty);
}

FAULT(use_moved_element, "InvalidRead")
{
    std::vector<int> numbers(4);
    const int *first = hidden(numbers.data());
    numbers.resize(hide_size(100));
    READ(int, is_faulty ? first : numbers.data());
}

FAULT(use_text_of_dead_string, "InvalidRead")
{
    auto text = std::make_unique<std::string>(hide_size(50), 'x');
    const char *letters = hidden(text->c_str());
    if (is_faulty)
        text.reset();
    READ(char, letters + 20);
}

FAULT(branch_on_unset_member, "UninitCondition")
{
    std::unique_ptr<node> made(hidden(is_faulty ? new node : new node()));
    DECIDE(made->payload[1] == 7);
}

FAULT(lose_block, DEFINITE)
{
    keep(malloc(33), is_faulty);
}

FAULT(lose_many, DEFINITE)
{
    for (size_t i = 0; i < hide_size(10); i++)
        keep(calloc(2, 10), is_faulty);
}

FAULT(lose_reallocated, DEFINITE)
{
    keep(realloc(hide(malloc(10)), 5000), is_faulty);
}

FAULT(lose_list, DEFINITE " Leak_IndirectlyLost")
{
    node *tail = hidden(new node());
    keep(new node{tail, {}}, is_faulty);
}

FAULT(lose_ring, DEFINITE " Leak_IndirectlyLost")
{
    node *head = hidden(new node());
    head->next = new node{head, {}};
    keep(head, is_faulty);
}

FAULT(lose_with_its_owner, DEFINITE)
{
    node *owner = hidden(new node{new node(), {}});
    keep(owner->next, is_faulty);
    delete hidden(owner);
}

FAULT(keep_only_the_middle, "Leak_PossiblyLost")
{
    keep(static_cast<char *>(calloc(1, 100)) + (is_faulty ? 37 : 0), false);
}

FAULT(lose_array_of_objects, DEFINITE)
{
    keep(new noisy[hide_size(3)], is_faulty);
}

FAULT(lose_by_second_base, DEFINITE)
{
    keep(static_cast<second_base *>(new derived), is_faulty);
}

FAULT(lose_string, DEFINITE " Leak_IndirectlyLost")
{
    keep(new std::string(hide_size(100), 'x'), is_faulty);
}

FAULT(lose_in_exception, DEFINITE)
{
    try {
        void *bytes = hide(malloc(24));
        if (!is_faulty)
            free(bytes);
        throw std::runtime_error("thrown");
    } catch (const std::exception &) {
        act();
    }
}

FAULT(lose_in_thread, DEFINITE)
{
    std::thread([is_faulty] { keep(malloc(48), is_faulty); }).join();
}

FAULT(lose_argument_of_thread, DEFINITE)
{
    auto work = +[](void *) -> void * { return nullptr; };
    auto tidy_work = +[](void *block) -> void * { return free(block), nullptr; };
    pthread_t thread;
    pthread_create(&thread, nullptr, is_faulty ? work : tidy_work, malloc(24));
    pthread_join(thread, nullptr);
}

/* libc keeps these in a tree, with a colour in each pointer. */
FAULT(lose_beside_the_environment, DEFINITE)
{
    for (const char *name : {"A", "B", "C", "D", "E", "F"})
        setenv(name, "value", true);
    keep(strdup(getenv("A")), is_faulty);
}
