#include "runtimes/julia/registry.h"

enum {
    MAX_TREE_HEIGHT = 64
};

uint64_t julia_registry_search(const struct process *process, uint64_t map, uint64_t address)
{
    struct registry_map header;
    struct registry_links links;
    if (!PROCESS_READ(process, map, &header) || header.colour != 0 || header.count == 0 ||
        !PROCESS_READ(process, header.root, &links) ||
        links.parent != map + offsetof(struct registry_map, colour))
        return 0;
    uint64_t at = header.root, found = 0;
    for (int height = 0; at && height < MAX_TREE_HEIGHT && PROCESS_READ(process, at, &links);
         height++) {
        found = links.address <= address ? at : found;
        at = links.address <= address ? links.left : links.right;
    }
    return found;
}
