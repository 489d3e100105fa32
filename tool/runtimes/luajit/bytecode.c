#include "runtimes/luajit/bytecode.h"

#include <glib.h>

const char *metamethod_of(unsigned op)
{
    static const char *const arithmetic[] = {"__add", "__sub", "__mul", "__div", "__mod"};
    static const struct {
        enum opcode first;
        const char *name;
    } runs[] = {
        {OP_SET_MANY, NULL},           {OP_SET, "__newindex"},     {OP_GET, "__index"},
        {OP_SET_GLOBAL, "__newindex"}, {OP_GET_GLOBAL, "__index"}, {OP_CONCATENATE + 1, NULL},
        {OP_CONCATENATE, "__concat"},  {OP_POWER, "__pow"},        {OP_LENGTH, "__len"},
        {OP_NEGATE, "__unm"},          {OP_TEST_AND_COPY, NULL},   {OP_EQUAL, "__eq"},
        {OP_LESS_OR_EQUAL, "__le"},    {OP_LESS, "__lt"},
    };
    if (op >= OP_ARITHMETIC && op < OP_POWER)
        return arithmetic[(op - OP_ARITHMETIC) % G_N_ELEMENTS(arithmetic)];
    size_t run = 0;
    while (op < runs[run].first)
        run++;
    return runs[run].name;
}
