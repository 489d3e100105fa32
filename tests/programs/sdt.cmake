known_program(bpf_cases bpf_cases.c)
known_program(sdt_host sdt_host.c)

add_library(sdt_plugin MODULE sdt_host.c)
target_compile_definitions(sdt_plugin PRIVATE PLUGIN)
