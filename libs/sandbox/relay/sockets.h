/* TCP and UDP on the sandbox's loopback interface. */
#pragma once

#include "streams.h"

void socket_dial(uint64_t id, struct reader *request);
void socket_listen(uint64_t id, struct reader *request);
void socket_bind(uint64_t id, struct reader *request);

void socket_finish_dial(struct stream *stream);
void socket_accept(struct stream *listener);
void socket_receive_datagram(struct stream *stream);
void socket_send_datagram(struct stream *stream, struct reader *datagram);
