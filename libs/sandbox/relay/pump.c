#include "pump.h"

#include <errno.h>
#include <unistd.h>

#include "sockets.h"

void pump_accept_data(struct stream *stream, struct reader *data) {
  if (stream->host_ended || stream->unwritten.length + stream->credit_owed + data->length > WINDOW_BYTES)
    stream_fail(stream, EPROTO, "data");
  else if (stream->kind == STREAM_UDP)
    socket_send_datagram(stream, data);
  else
    queue_append(&stream->unwritten, data->bytes, data->length);
}

static void write_sink(struct stream *stream) {
  struct queue *unwritten = &stream->unwritten;
  while (unwritten->length > 0 && (stream->writable || stream->sink_ended)) {
    /* Input that nobody reads any more is dropped, so that an early answer still gets out. */
    ssize_t count =
        stream->sink_ended ? (ssize_t)unwritten->length : write(stream->sink, unwritten->bytes, unwritten->length);
    if (count > 0) {
      queue_consume(unwritten, count);
      stream->credit_owed += count;
    } else if (count == 0 || errno == EAGAIN) {
      stream->writable = false;
    } else {
      /* The failed write used up the socket's error, which the reading side must still report. */
      if (errno == ECONNRESET) stream->peer_reset = true;
      stream_close_sink(stream);
    }
  }
  stream_return_credit(stream);
  if (unwritten->length > 0) return;
  queue_free(unwritten);
  if (stream->host_ended && !stream->sink_ended) stream_close_sink(stream);
}

static void read_source(struct stream *stream) {
  static uint8_t bytes[MAX_DATA_BYTES];
  ssize_t count = read(stream->source, bytes, sizeof bytes);
  /* gVisor does not hang up a terminal when its last user is gone. */
  bool hung_up = stream->kind == STREAM_TERMINAL && stream->exited;
  if (count > 0) {
    stream_send_data(stream, bytes, count);
  } else if (count < 0 && errno == EAGAIN && !hung_up) {
    stream->readable = false;
  } else if (stream->kind == STREAM_TCP && (count < 0 || stream->peer_reset)) {
    stream_fail(stream, count < 0 ? errno : ECONNRESET, "read");
  } else {
    stream->source_ended = true;
    link_send(FRAME_END, stream->id, NULL, 0);
  }
}

static bool can_read(const struct stream *stream) {
  if (stream->kind == STREAM_LISTENER && stream_count == MAX_STREAMS) return false;
  return stream->readable && !stream->closed && !stream->source_ended && stream->send_credit >= MAX_DATA_BYTES;
}

static void take_turn(struct stream *stream) {
  if (stream->kind == STREAM_DIALING && stream->writable) socket_finish_dial(stream);
  if (stream->kind == STREAM_DIALING || stream->kind == STREAM_SESSION) return;
  write_sink(stream);
  if (can_read(stream)) {
    if (stream->kind == STREAM_LISTENER) socket_accept(stream);
    else if (stream->kind == STREAM_UDP) socket_receive_datagram(stream);
    else read_source(stream);
  }
  if (stream->exited && !stream->exit_reported) {
    link_send_number(FRAME_EXITED, stream->id, stream->exit_code, 1);
    stream->exit_reported = true;
  }
  /* A process's stream stays, to carry signals and the exit code. */
  if (!stream->pid && stream->source_ended && stream->host_ended && !stream->unwritten.length)
    stream->closed = true;
}

bool pump_streams(void) {
  /* Outlasts the call, so that a congested link starves no stream. */
  static size_t next;
  size_t turns = stream_count;
  for (; turns > 0 && !link_is_congested(); turns--) {
    next = (next + 1) % stream_count;
    if (!streams[next]->closed) take_turn(streams[next]);
  }
  streams_sweep();
  for (size_t i = 0; i < stream_count; i++)
    if (can_read(streams[i])) return true;
  return turns > 0;
}
