/* SO_PEERCRED serves Unix sockets alone, so this finds the other end in the kernel's tables. */
#include "views/socket_owner.h"

#include <glib.h>
#include <netinet/in.h>
#include <stdio.h>

/* The tables print each word of an address as it lies in memory. */
static char *table_form(const struct sockaddr_in *address, bool is_mapped)
{
    g_autofree char *prefix = is_mapped ? g_strdup_printf("%024X", htonl(0xffff)) : g_strdup("");
    return g_strdup_printf("%s%08X:%04X", prefix, address->sin_addr.s_addr,
                           ntohs(address->sin_port));
}

/* Only an established one counts, since a socket that is closing is shown as root's. */
static bool find_in_table(const struct sockaddr_in *theirs, const struct sockaddr_in *ours,
                          bool is_mapped, uid_t *owner)
{
    g_autofree char *table = NULL, *local = table_form(theirs, is_mapped);
    g_autofree char *remote = table_form(ours, is_mapped);
    g_autofree char *key = g_strdup_printf(": %s %s 01 ", local, remote);
    if (!g_file_get_contents(is_mapped ? "/proc/net/tcp6" : "/proc/net/tcp", &table, NULL, NULL))
        return false;
    const char *row = strstr(table, key);
    char number[16];
    if (!row || sscanf(row + strlen(key), "%*s %*s %*s %15[0-9]", number) != 1)
        return false;
    *owner = strtoul(number, NULL, 10);
    return true;
}

bool socket_peer_owner(int fd, uid_t *owner)
{
    struct sockaddr_in ours = {0}, theirs = {0};
    return getsockname(fd, (struct sockaddr *)&ours, &(socklen_t){sizeof ours}) == 0 &&
           getpeername(fd, (struct sockaddr *)&theirs, &(socklen_t){sizeof theirs}) == 0 &&
           (find_in_table(&theirs, &ours, false, owner) ||
            find_in_table(&theirs, &ours, true, owner));
}
