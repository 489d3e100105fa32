// Spends the given seconds in a known chain of calls, on a thread of its own.
#include <ctime>
#include <string>
#include <thread>

namespace chain
{
volatile unsigned long sink;

struct Step {
    virtual ~Step() = default;
    virtual void level3() const = 0;
};

template <int Turns> [[gnu::noinline]] void level4()
{
    for (unsigned long i = 0; i < Turns; i++)
        sink = (sink * 31 + i) % 1000003;
}

struct Last : Step {
    [[gnu::noinline]] void level3() const override
    {
        level4<300000>();
        sink = 1;
    }
};

[[gnu::noinline]] void level2(const Step &step)
{
    step.level3();
    sink = 2;
}

[[gnu::noinline]] void level1(double seconds)
{
    while (static_cast<double>(std::clock()) < seconds * CLOCKS_PER_SEC)
        level2(Last());
}
} // namespace chain

int main(int count, char **arguments)
{
    std::thread(chain::level1, std::stod(arguments[count - 1])).join();
}
