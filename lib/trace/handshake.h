/*
 * How a recorder gets a pool from a program that has no thread, handler or descriptor to listen on.
 *
 * The recorder makes an invitation: the address of an abstract socket, and a secret. A launched
 * program reads it from the environment as the library loads. For a running one, the recorder finds
 * the anchor through an ELF note, which survives static linking and stripping, writes the
 * invitation there, and sets GATE_INVITED; the program's next event sees that.
 *
 * The program makes the pool, so that it pays for the memory and needs no right to anything of the
 * recorder's, and sends the descriptor to the socket. There it waits safely however soon the
 * program dies, and the kernel tells the recorder who sent it. If the socket is out of reach, in
 * another network namespace, an invited program leaves the descriptor's number in the anchor, and
 * the recorder opens it through /proc.
 *
 * The recorder knows that the program is done with a pool, by exit, exec or choice, when the
 * pool's flock() is gone. The program knows that the recorder is done when the pool is closed, by
 * the recorder or by its death, or when its heartbeat stops.
 */
#pragma once

#include <stdint.h>

/* Its value is "ADDRESS:SECRET:PROBES", with the numbers in hexadecimal. */
#define RECORDER_VARIABLE "UNSPOOL_RECORDER"

/* The id of the process that the recorder launched, which alone takes its whole pool at once. */
#define COMMAND_VARIABLE "UNSPOOL_COMMAND"

/* The note holds the distance from itself to the anchor, in 32 bits. */
#define ANCHOR_NOTE_NAME "unspool-trace"
#define ANCHOR_NOTE_TYPE 1

enum {
    PROBE_PATTERNS_SIZE = 2048
};

struct invitation {
    uint64_t address, secret;
};

struct anchor {
    uint64_t self; /* its own address, once the library is ready */
    uint64_t gate; /* the address of usp_trace_gate, which the linker may have moved */
    struct invitation invitation;
    uint64_t joined;                  /* the address in the last invitation that was accepted */
    int32_t fd;                       /* of that pool, if it could not be sent; or -1 */
    int32_t error;                    /* the errno that made the last invitation fail, or 0 */
    char probes[PROBE_PATTERNS_SIZE]; /* those that the recorder wants; see probe/patterns.h */
};
