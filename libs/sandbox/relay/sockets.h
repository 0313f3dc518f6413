/* TCP and UDP on the sandbox's loopback interface. */
#pragma once

#include "streams.h"

void socket_dial(uint64_t id, struct reader *request);
void socket_listen(uint64_t id, struct reader *request);
void socket_bind(uint64_t id, struct reader *request);

void socket_finish_dial(struct stream *stream);

/*
 * A server with a full backlog drops the dial, and TCP would try again only after 1, 3 and 7 seconds.
 * This dials anew, a few at a time. Returns the milliseconds until it should be called again, or -1.
 */
int socket_redial_stalled(void);

void socket_accept(struct stream *listener);
void socket_receive_datagram(struct stream *stream);
void socket_send_datagram(struct stream *stream, struct reader *datagram);
