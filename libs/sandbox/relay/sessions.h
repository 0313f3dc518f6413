/* The service for commands. A session is one caller's dealings with one job, and may outlast its stream. */
#pragma once

#include "streams.h"

/* `defaults` is the payload of a SPAWN, for what a command takes from its container. */
void session_open(uint64_t id, struct reader *defaults);

/* Serves sessions and their jobs. Returns the milliseconds until it should be called again, or -1. */
int sessions_turn(void);
