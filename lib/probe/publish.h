/* Moves probes between being off, waiting and published. */
#pragma once

#include "probe/registry.h"

/* These three need the registry's lock, which the second may release for a while. */
void usp_probe_disconnect(struct usp_probe *probe);
void usp_probe_follow_provider(struct usp_probe *probe);
void usp_provider_withdraw(struct usp_provider *provider);

/* Publishes whatever is waiting, if `gate` holds a request. Safe in a signal handler. */
void usp_doorbell_answer(union usp_gate *gate);
