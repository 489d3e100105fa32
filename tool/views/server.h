/* Serves one page and its recording to this machine's browser, and to nobody else. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Relative to the page. */
#define RECORDING_URL "recording"

typedef struct server Server;

/* Port 0 is any that is free. Takes `recording`, a descriptor or -1. Runs a thread of its own. */
Server *server_start(GBytes *page, int recording, uint16_t port, GError **error);
void server_stop(Server *server);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Server, server_stop)

/* While it is private, it answers only this user and root, whoever else has the address. */
void server_set_private(Server *server, bool is_private);

uint16_t server_port(const Server *server);
char *server_url(const Server *server);
