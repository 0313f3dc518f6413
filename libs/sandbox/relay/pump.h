/* Moves bytes between descriptors and the host, as far as readiness and credit allow. */
#pragma once

#include "streams.h"

void pump_accept_data(struct stream *stream, struct reader *data);

/* Gives each stream one turn. Returns whether another round would find work without waiting. */
bool pump_streams(void);
