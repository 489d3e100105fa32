#include "record/tally.h"

void tally_lose(struct tally *tally, const char *reason, uint64_t count)
{
    tally->losses += count;
    json_int_t before = json_integer_value(json_object_get(tally->lost, reason));
    json_object_set_new(tally->lost, reason, json_integer(before + (json_int_t)count));
}
