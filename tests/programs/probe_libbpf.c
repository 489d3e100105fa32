/*
 * probe_libbpf OBJECT PID PATH PROVIDER NAME attaches a BPF program to a probe of one process.
 * After a line of input, it prints the twelve arguments that the program has stored.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <bpf/libbpf.h>

int main(int argc, char **argv)
{
    alarm(60);
    struct bpf_object *object = argc == 6 ? bpf_object__open(argv[1]) : NULL;
    if (!object || bpf_object__load(object) != 0 ||
        !bpf_program__attach_usdt(bpf_object__next_program(object, NULL), atoi(argv[2]), argv[3],
                                  argv[4], argv[5], NULL))
        return 1;
    puts("attached");
    fflush(stdout);
    getchar();

    long arguments[12];
    if (bpf_map__lookup_elem(bpf_object__find_map_by_name(object, "seen"), &(int){0}, sizeof(int),
                             arguments, sizeof arguments, 0) != 0)
        return 1;
    for (int i = 0; i < 12; i++)
        printf("%ld\n", arguments[i]);
    return 0;
}
