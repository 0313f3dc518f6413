/* Frames to and from the host, over what began as standard output and input. */
#pragma once

#include "bytes.h"
#include "protocol.h"

#define LINK_INPUT 3
#define LINK_OUTPUT 4

typedef void frame_handler(uint8_t type, uint64_t id, struct reader *payload);

bool link_init(void);

void link_send(uint8_t type, uint64_t id, const void *payload, size_t length);
void link_send_number(uint8_t type, uint64_t id, uint64_t value, size_t width);
void link_send_reset(uint64_t id, int error, const char *step);

bool link_has_output(void);
bool link_is_congested(void);

/* Both return false when no host holds the other end. One may come back. */
bool link_receive(frame_handler *handle);
bool link_flush(void);
