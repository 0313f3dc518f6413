/* The table of open streams. */
#pragma once

#include <netinet/in.h>
#include <sys/types.h>

#include "link.h"

enum stream_kind {
  STREAM_DIALING,
  STREAM_TCP,
  STREAM_LISTENER,
  STREAM_UDP,
  STREAM_PIPES,
  STREAM_TERMINAL,
  /* It has no descriptor: the relay itself reads and answers. */
  STREAM_SESSION,
};

union address {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
};

struct stream {
  uint64_t id;
  enum stream_kind kind;
  /* The same descriptor except for pipes; -1 when there is none. */
  int source, sink;
  /* Readiness is edge-triggered: each flag stays set until a call would block. */
  bool readable, writable;
  bool source_ended, host_ended, sink_ended, peer_reset;
  /* Set to have the stream removed at the next sweep. */
  bool closed;
  /* A pointer to it, which the sweep then clears. */
  struct stream **holder;

  size_t send_credit;
  struct queue unwritten;
  size_t credit_owed;

  union address dialed;
  int64_t dialed_at_ms;

  pid_t pid;
  bool exited, exit_reported;
  uint8_t exit_code;
};

extern struct stream *streams[MAX_STREAMS];
extern size_t stream_count;

/* Returns a descriptor that is readable when `streams_note_readiness` has something to note. */
int streams_init(void);
void streams_note_readiness(void);

/* The caller checks first that the table has room. */
struct stream *stream_add(uint64_t id, enum stream_kind kind, int source, int sink);
struct stream *stream_find(uint64_t id);
void stream_replace_socket(struct stream *stream, int fd);

/* Starts flow control afresh and tells the host that the stream is open. */
void stream_attach(struct stream *stream);
void stream_send_data(struct stream *stream, const void *bytes, size_t length);
void stream_return_credit(struct stream *stream);
void stream_take_input(struct stream *stream, struct queue *target);
void stream_close_sink(struct stream *stream);
void stream_abort(struct stream *stream);
void stream_fail(struct stream *stream, int error, const char *step);
void streams_sweep(void);
