#include "streams.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define EVENT_BATCH 256

struct stream *streams[MAX_STREAMS];
size_t stream_count;

static int epoll_fd;

int streams_init(void) { return epoll_fd = epoll_create1(EPOLL_CLOEXEC); }

void streams_note_readiness(void) {
  struct epoll_event events[EVENT_BATCH];
  int count = epoll_wait(epoll_fd, events, EVENT_BATCH, 0);
  for (int i = 0; i < count; i++) {
    struct stream *stream = events[i].data.ptr;
    if (events[i].events & (EPOLLIN | EPOLLHUP | EPOLLERR)) stream->readable = true;
    if (events[i].events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) stream->writable = true;
  }
}

static void watch(struct stream *stream, int fd) {
  struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data.ptr = stream};
  if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0) abort();
}

/* Closing alone could leave the watch behind, for a forked child may still share the descriptor. */
static void release(int fd) {
  epoll_ctl(epoll_fd, EPOLL_CTL_DEL, fd, NULL);
  close(fd);
}

struct stream *stream_add(uint64_t id, enum stream_kind kind, int source, int sink) {
  struct stream *stream = allocate(1, sizeof *stream);
  *stream = (struct stream){.id = id, .kind = kind, .source = source, .sink = sink, .sink_ended = sink < 0};
  if (source >= 0) watch(stream, source);
  if (sink >= 0 && sink != source) watch(stream, sink);
  return streams[stream_count++] = stream;
}

struct stream *stream_find(uint64_t id) {
  for (size_t i = stream_count; i-- > 0;)
    if (streams[i]->id == id && !streams[i]->closed) return streams[i];
  return NULL;
}

void stream_replace_socket(struct stream *stream, int fd) {
  release(stream->source);
  stream->source = stream->sink = fd;
  watch(stream, fd);
}

void stream_attach(struct stream *stream) {
  stream->send_credit = WINDOW_BYTES;
  stream->credit_owed = 0;
  stream->exit_reported = false;
  link_send_number(FRAME_OPENED, stream->id, WINDOW_BYTES - stream->unwritten.length, 4);
  if (stream->source_ended) link_send(FRAME_END, stream->id, NULL, 0);
}

void stream_send_data(struct stream *stream, const void *bytes, size_t length) {
  stream->send_credit -= length < MIN_DATA_COST ? MIN_DATA_COST : length;
  link_send(FRAME_DATA, stream->id, bytes, length);
}

void stream_return_credit(struct stream *stream) {
  if (stream->credit_owed < WINDOW_BYTES / 4) return;
  link_send_number(FRAME_CREDIT, stream->id, stream->credit_owed, 4);
  stream->credit_owed = 0;
}

void stream_take_input(struct stream *stream, struct queue *target) {
  queue_append(target, stream->unwritten.bytes, stream->unwritten.length);
  stream->credit_owed += stream->unwritten.length;
  stream->unwritten.length = 0;
  stream_return_credit(stream);
}

void stream_close_sink(struct stream *stream) {
  stream->sink_ended = true;
  if (stream->kind == STREAM_TCP) shutdown(stream->sink, SHUT_WR);
  if (stream->kind == STREAM_PIPES) {
    release(stream->sink);
    stream->sink = -1;
  }
}

void stream_abort(struct stream *stream) {
  /* A TCP reset: the peer cannot mistake it for a complete message, and it leaves no TIME_WAIT. */
  struct linger at_once = {.l_onoff = 1, .l_linger = 0};
  if (stream->kind == STREAM_TCP || stream->kind == STREAM_DIALING)
    setsockopt(stream->source, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  stream->closed = true;
}

void stream_fail(struct stream *stream, int error, const char *step) {
  link_send_reset(stream->id, error, step);
  stream->closed = true;
}

void streams_sweep(void) {
  size_t kept = 0;
  for (size_t i = 0; i < stream_count; i++) {
    struct stream *stream = streams[i];
    if (!stream->closed) {
      streams[kept++] = stream;
      continue;
    }
    if (stream->holder) *stream->holder = NULL;
    if (stream->source >= 0) release(stream->source);
    if (stream->sink >= 0 && stream->sink != stream->source) release(stream->sink);
    queue_free(&stream->unwritten);
    free(stream);
  }
  stream_count = kept;
}
