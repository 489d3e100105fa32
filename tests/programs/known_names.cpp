// A chain of functions whose symbols are mangled as C++, Rust and Julia do, ending in inlined ones.
#include <cstdlib>

#include "spinning.h"

static inline __attribute__((always_inline)) void innermost_inlined()
{
    SPIN(); // the hot line
}

namespace shop
{
template <typename Item> struct Basket {
    __attribute__((always_inline)) void inlined_method(Item)
    {
        innermost_inlined();
    }

    FRAME void total(Item item)
    {
        inlined_method(item); // the calling line
    }
};
} // namespace shop

#define MANGLED(name, symbol, call) \
    void name() __asm__(symbol);    \
    FRAME void name()               \
    {                               \
        call;                       \
        STAY();                     \
    }

MANGLED(julia, "julia_pushNOT._16402.1", shop::Basket<int>().total(1))
MANGLED(rust, "_RNvNtCs1234_7mycrate3foo3bar", julia())
MANGLED(old_rust, "_ZN4core3fmt5write17h0123456789abcdefE", rust())
MANGLED(plain, "julia_set_2", old_rust())

int main(int, char **argv)
{
    while (has_time_left(std::strtod(argv[1], nullptr)))
        plain();
}
