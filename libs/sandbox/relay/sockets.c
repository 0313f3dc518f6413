#define _GNU_SOURCE
#include "sockets.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define MAX_ADDRESS_BYTES (2 + 1 + 16)
#define STALLED_MS 20
#define REDIAL_INTERVAL_MS 5
#define REDIAL_BATCH 4

/* The relay numbers its streams evenly, the host oddly. */
static uint64_t last_accepted_id;

static union address read_address(struct reader *reader) {
  union address address = {.v6 = {0}};
  in_port_t port = htons(read_number(reader, 2));
  size_t length = read_number(reader, 1);
  if (length == sizeof address.v4.sin_addr) {
    address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
    read_bytes(reader, &address.v4.sin_addr, length);
  } else if (length == sizeof address.v6.sin6_addr) {
    address.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
    read_bytes(reader, &address.v6.sin6_addr, length);
  } else {
    reader->failed = true;
  }
  return address;
}

static size_t put_address(uint8_t *target, const union address *address) {
  bool v4 = address->any.sa_family == AF_INET;
  size_t length = v4 ? sizeof address->v4.sin_addr : sizeof address->v6.sin6_addr;
  put_number(target, ntohs(v4 ? address->v4.sin_port : address->v6.sin6_port), 2);
  put_number(target + 2, length, 1);
  memcpy(target + 3, v4 ? (const void *)&address->v4.sin_addr : (const void *)&address->v6.sin6_addr, length);
  return 3 + length;
}

static void enable(int fd, int level, int option) { setsockopt(fd, level, option, &(int){1}, sizeof(int)); }

static int open_socket(enum stream_kind kind, const union address *address) {
  int fd = socket(address->any.sa_family, (kind == STREAM_UDP ? SOCK_DGRAM : SOCK_STREAM) | SOCKET_FLAGS, 0);
  if (fd < 0) return -1;
  bool done;
  if (kind == STREAM_DIALING) {
    enable(fd, IPPROTO_TCP, TCP_NODELAY);
    done = connect(fd, &address->any, sizeof *address) == 0 || errno == EINPROGRESS;
  } else {
    /* Lets the program bind the same port on the wildcard address. */
    enable(fd, SOL_SOCKET, SO_REUSEADDR);
    done = bind(fd, &address->any, sizeof *address) == 0 && (kind == STREAM_UDP || listen(fd, SOMAXCONN) == 0);
  }
  if (done) return fd;
  int error = errno;
  close(fd);
  errno = error;
  return -1;
}

static void open_stream(uint64_t id, enum stream_kind kind, struct reader *request, const char *step) {
  union address address = read_address(request);
  int fd = request->failed ? -1 : open_socket(kind, &address);
  if (fd < 0) {
    link_send_reset(id, request->failed ? EINVAL : errno, step);
    return;
  }
  struct stream *stream = stream_add(id, kind, fd, kind == STREAM_DIALING ? fd : -1);
  stream->dialed = address;
  stream->dialed_at_ms = now_ms();
  if (kind != STREAM_DIALING) stream_attach(stream);
}

void socket_dial(uint64_t id, struct reader *request) { open_stream(id, STREAM_DIALING, request, "connect"); }

void socket_listen(uint64_t id, struct reader *request) { open_stream(id, STREAM_LISTENER, request, "listen"); }

void socket_bind(uint64_t id, struct reader *request) { open_stream(id, STREAM_UDP, request, "bind"); }

void socket_finish_dial(struct stream *stream) {
  int error = 0;
  getsockopt(stream->source, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
  if (error) {
    stream_fail(stream, error, "connect");
    return;
  }
  stream->kind = STREAM_TCP;
  stream_attach(stream);
}

int socket_redial_stalled(void) {
  static int64_t last_batch_ms;
  int64_t now = now_ms();
  int allowed = now - last_batch_ms >= REDIAL_INTERVAL_MS ? REDIAL_BATCH : 0;
  if (allowed) last_batch_ms = now;
  bool dialing = false;
  for (size_t i = 0; i < stream_count; i++) {
    struct stream *stream = streams[i];
    if (stream->kind != STREAM_DIALING || stream->writable) continue;
    dialing = true;
    if (!allowed || now - stream->dialed_at_ms < STALLED_MS) continue;
    allowed--;
    /* The relay itself may have been the slow one. */
    if (poll(&(struct pollfd){.fd = stream->source, .events = POLLOUT}, 1, 0) != 0) continue;
    int fd = open_socket(STREAM_DIALING, &stream->dialed);
    if (fd >= 0) stream_replace_socket(stream, fd);
    stream->dialed_at_ms = now;
  }
  return dialing ? REDIAL_INTERVAL_MS : -1;
}

void socket_accept(struct stream *listener) {
  int fd = accept4(listener->source, NULL, NULL, SOCKET_FLAGS);
  if (fd < 0) {
    listener->readable = errno == ECONNABORTED;
    return;
  }
  enable(fd, IPPROTO_TCP, TCP_NODELAY);
  union address dialed = {.v6 = {0}};
  getsockname(fd, &dialed.any, &(socklen_t){sizeof dialed});
  last_accepted_id += 2;
  stream_add(last_accepted_id, STREAM_TCP, fd, fd);

  uint8_t message[ID_BYTES + MAX_ADDRESS_BYTES];
  put_number(message, last_accepted_id, ID_BYTES);
  stream_send_data(listener, message, ID_BYTES + put_address(message + ID_BYTES, &dialed));
}

void socket_receive_datagram(struct stream *stream) {
  static uint8_t body[MAX_DATA_BYTES - MAX_ADDRESS_BYTES], message[MAX_DATA_BYTES];
  union address sender = {.v6 = {0}};
  ssize_t count = recvfrom(stream->source, body, sizeof body, 0, &sender.any, &(socklen_t){sizeof sender});
  if (count < 0) {
    stream->readable = errno == ECONNREFUSED;
    return;
  }
  size_t offset = put_address(message, &sender);
  memcpy(message + offset, body, count);
  stream_send_data(stream, message, offset + count);
}

void socket_send_datagram(struct stream *stream, struct reader *datagram) {
  stream->credit_owed += datagram->length;
  union address receiver = read_address(datagram);
  if (!datagram->failed)
    sendto(stream->source, datagram->bytes, datagram->length, 0, &receiver.any, sizeof receiver);
}
