// Allocates as many megabytes as it is told through each kind of new, and prints "FUNCTION BYTES".
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

template <typename Type> static void use(Type *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
}

struct Point {
    double coordinates[16];
};

struct alignas(256) Padded {
    char bytes[1024];
};

extern "C" {
__attribute__((noinline)) static void objects(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += sizeof(Point))
        use(std::make_unique<Point>().get());
}

__attribute__((noinline)) static void padded(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += sizeof(Padded))
        use(std::make_unique<Padded>().get());
}

__attribute__((noinline)) static void vectors(size_t bytes)
{
    for (size_t done = 0; done < bytes; done += 1 << 20)
        use(std::vector<char>(1 << 20).data());
}
}

int main(int count, char **words)
{
    size_t bytes = count > 1 ? std::strtoul(words[1], nullptr, 10) << 20 : 0;
    objects(bytes);
    padded(bytes);
    vectors(bytes);
    std::printf("objects %zu\npadded %zu\nvectors %zu\n", bytes, bytes, bytes);
}
