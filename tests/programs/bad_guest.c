/* bad_guest ROUNDS: fills the memory that it shares with the recorder of its allocations with junk.
 */
#include <inttypes.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "alloc/channel.h"

static struct channel *find_channel(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    uintptr_t start = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        if (strstr(line, "/memfd:unspool-malloc"))
            start = strtoull(line, NULL, 16);
    fclose(maps);
    return (struct channel *)start;
}

/* Of any magnitude, so that some are plausible. */
static uint64_t junk(void)
{
    return ((uint64_t)mrand48() << 32 ^ (uint32_t)mrand48()) >> lrand48() % 64;
}

int main(int count, char **words)
{
    struct channel *channel = find_channel();
    if (!channel || count != 2)
        return 1;
    alarm(100); /* in case no answer comes */
    for (long round = strtol(words[1], NULL, 10); round > 0; round--) {
        for (uint64_t *word = (uint64_t *)channel->omissions; word < (uint64_t *)(channel + 1);)
            *word++ = junk();
        for (uint64_t place = channel->tail, end = place + 100; place < end; place++)
            channel->ring[place % CHANNEL_EVENTS].end = place + 1;
        channel->head = round % 2 ? channel->tail + 100 : junk();
        channel->lost = (uint32_t)junk();
        for (struct question *one = channel->questions; one < channel->questions + 8; one++) {
            one->tid = round % 3 ? (uint32_t)gettid() : (uint32_t)junk();
            one->entry = lrand48() % (ENTRY_COUNT + 2);
            if (round % 2)
                one->position = (struct position){(uintptr_t)main + junk() % 512,
                                                  (uintptr_t)&round + junk() % 512, junk()};
            one->state = QUESTION_ASKED;
        }
        channel->asked = UINT64_MAX;
        channel->bell++;
        syscall(SYS_futex, &channel->bell, FUTEX_WAKE, 1);
        while (channel->questions[7].state != QUESTION_ANSWERED)
            usleep(100);
    }
    _exit(0);
}
