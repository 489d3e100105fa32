/* An LTTng-UST tracepoint with two integers. LTTng includes this file several times over. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER span_cost
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "span_cost_lttng.h"

#if !defined(SPAN_COST_LTTNG_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define SPAN_COST_LTTNG_H

#include <lttng/tracepoint.h>

LTTNG_UST_TRACEPOINT_EVENT(span_cost, work, LTTNG_UST_TP_ARGS(long, a, long, b),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, a, a)
                                                   lttng_ust_field_integer(long, b, b)))

#endif

#include <lttng/tracepoint-event.h>
