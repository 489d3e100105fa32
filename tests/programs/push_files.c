/* push_files URL FILE...: sends recordings as `record --push` sends its periods. */
#include <fcntl.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/push/pusher.h"

int main(int argc, char **argv)
{
    Pusher *pusher = pusher_new(&(struct push_options){argv[1]}, NULL);
    if (!pusher)
        return 1;
    for (int i = 2; i < argc; i++)
        pusher_add(pusher, open(argv[i], O_RDONLY));
    pusher_wait(pusher, 100 * SECOND);
    g_autofree char *account = pusher_finish(pusher);
    say("%s", account);
    pusher_free(pusher);
    return 0;
}
