/*
 * Uses libusdt as its bindings do. Fires, and prints which probes are on, for each line of input.
 * The line "redefine" swaps one probe for another.
 */
#include <stdio.h>
#include <string.h>

#include <usdt.h>

#include "probe_strain.h"

int main(void)
{
    const char *types[USDT_ARG_MAX + 1] = {"char *"};
    void *values[USDT_ARG_MAX] = {"tea", (void *)-2, (void *)(1L << 40)};
    for (int i = 1; i <= USDT_ARG_MAX; i++)
        types[i] = "int";
    alarm(100);

    usdt_provider_t *provider = usdt_create_provider("shop", "module");
    usdt_probedef_t *sold = usdt_create_probe("func", "item-sold", 3, types);
    usdt_probedef_t *twin = usdt_create_probe("empty?", "item-sold", 1, types);
    usdt_probedef_t *wide = usdt_create_probe("func", "wide", USDT_ARG_MAX + 1, types);
    REQUIRE(wide->argc == USDT_ARG_MAX && !usdt_is_enabled(sold->probe));
    REQUIRE(usdt_provider_enable(provider) == -1);
    REQUIRE(usdt_provider_add_probe(provider, sold) == 0);
    REQUIRE(usdt_provider_add_probe(provider, twin) == 0);
    REQUIRE(usdt_provider_add_probe(provider, sold) == -1);
    REQUIRE(strstr(usdt_errstr(provider), "shop:module:func:item-sold"));
    REQUIRE(usdt_provider_remove_probe(provider, wide) == -1);
    REQUIRE(usdt_provider_enable(provider) == 0 && usdt_provider_enable(provider) == 0);

    char line[32] = "";
    do {
        if (strcmp(line, "redefine\n") == 0) {
            REQUIRE(usdt_provider_disable(provider) == 0 && !sold->probe);
            REQUIRE(usdt_provider_remove_probe(provider, twin) == 0);
            REQUIRE(usdt_provider_add_probe(provider, wide) == 0);
            REQUIRE(usdt_provider_enable(provider) == 0);
        }
        usdt_fire_probe(sold->probe, 3, values);
        usdt_fire_probe(wide->probe, 2, values);
        printf("%d %d\n", usdt_is_enabled(sold->probe), usdt_is_enabled(wide->probe));
        fflush(stdout);
    } while (fgets(line, sizeof line, stdin));

    usdt_probe_release(sold);
    usdt_provider_free(provider);
    return 0;
}
