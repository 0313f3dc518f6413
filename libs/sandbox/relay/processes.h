/* Child processes. A process is known by the id of the stream that carries its input and output. */
#pragma once

#include "streams.h"

/* Returns a descriptor that is readable when `processes_reap` has work. */
int processes_init(void);

/* Also reaps the orphans that fall to PID 1. */
void processes_reap(void);

/* Takes two ids: standard error becomes stream `id + 2`, unless the command has a terminal. */
void process_spawn(uint64_t id, struct reader *request);

/* Takes one id, whose stream is the standard input and output of a command, and behaves as a connection. */
void process_connect(uint64_t id, struct reader *request);

void process_signal(struct stream *stream, struct reader *request);
void process_resize(struct stream *stream, struct reader *request);
