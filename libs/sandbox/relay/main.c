/* PID 1 of every container: serves the host's requests, which arrive as frames on standard input. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"
#include "confinement.h"
#include "files.h"
#include "jobs.h"
#include "messages.h"
#include "processes.h"
#include "pump.h"
#include "sessions.h"
#include "sockets.h"

#define ABSENT_HOST_RETRY_MS 100
/* Most work waits for the link, but a command's timeout does not. */
#define CONGESTED_WAIT_MS 100

/* From HELLO to RUN the relay only answers, so that a checkpoint finds no frame under way. */
static bool held = true;
static uint64_t next_host_id = PROGRAM_ID;
/* The program's ids are kept for it, so that listeners can be opened before it starts. */
static bool program_id_taken;

static void greet(struct reader *request) {
  uint64_t nonce = read_number(request, 8);
  struct queue hello = {0};
  streams_sweep();
  queue_append_number(&hello, nonce, 8);
  queue_append_number(&hello, PROTOCOL_VERSION, 2);
  queue_append_number(&hello, next_host_id, ID_BYTES);
  for (size_t i = 0; i < stream_count; i++) queue_append_number(&hello, streams[i]->id, ID_BYTES);
  link_send(FRAME_HELLO, 0, hello.bytes, hello.length);
  queue_free(&hello);
  held = true;
}

static void open_streams(size_t count, void (*open)(uint64_t, struct reader *), uint64_t id, struct reader *request) {
  bool is_program = id == PROGRAM_ID && !program_id_taken;
  if ((id < next_host_id && !is_program) || id % 2 == 0) {
    link_send_reset(id, EPROTO, "take the stream id");
    return;
  }
  if (is_program) program_id_taken = true;
  if (id >= next_host_id) next_host_id = id + 2 * count;
  streams_sweep();
  if (stream_count + count > MAX_STREAMS) link_send_reset(id, EMFILE, "open a stream");
  else open(id, request);
}

static void open_service(uint64_t id, struct reader *request) {
  switch (read_number(request, 1)) {
    case SERVICE_COMMANDS: session_open(id, request); break;
    case SERVICE_FILES: process_connect(id, request); break;
    default: link_send_number(FRAME_UNSUPPORTED, id, FRAME_SERVE, 1);
  }
}

static void handle_stream_frame(uint8_t type, uint64_t id, struct reader *payload) {
  struct stream *stream = stream_find(id);
  if (!stream) {
    /* Any other frame merely crossed the stream's end on its way. */
    if (type == FRAME_ATTACH) link_send_reset(id, ENOENT, "attach");
    return;
  }
  switch (type) {
    case FRAME_ATTACH: stream_attach(stream); break;
    case FRAME_DATA: pump_accept_data(stream, payload); break;
    case FRAME_CREDIT: stream->send_credit += read_number(payload, 4); break;
    case FRAME_END: stream->host_ended = true; break;
    case FRAME_RESET: stream_abort(stream); break;
    case FRAME_SIGNAL: process_signal(stream, payload); break;
    case FRAME_RESIZE: process_resize(stream, payload); break;
  }
}

static void handle_frame(uint8_t type, uint64_t id, struct reader *payload) {
  switch (type) {
    case FRAME_HELLO: greet(payload); break;
    case FRAME_RUN: held = false; break;
    case FRAME_DIAL: open_streams(1, socket_dial, id, payload); break;
    case FRAME_LISTEN: open_streams(1, socket_listen, id, payload); break;
    case FRAME_BIND: open_streams(1, socket_bind, id, payload); break;
    case FRAME_SPAWN: open_streams(2, process_spawn, id, payload); break;
    case FRAME_SERVE: open_streams(1, open_service, id, payload); break;
    case FRAME_ATTACH:
    case FRAME_DATA:
    case FRAME_CREDIT:
    case FRAME_END:
    case FRAME_RESET:
    case FRAME_SIGNAL:
    case FRAME_RESIZE: handle_stream_frame(type, id, payload); break;
    default: link_send_number(FRAME_UNSUPPORTED, id, type, 1);
  }
}

static void prepare_process(void) {
  /* A program that signals everything it can must not take the relay along. */
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  signal(SIGPIPE, SIG_IGN);
  prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
  umask(022);
}

int main(int argc, char **argv) {
  prepare_process();
  if (argc > 2 && strcmp(argv[1], "--files") == 0) return files_serve(argv[2]);
  while (argc > 1 && strcmp(argv[1], "--idle") == 0) pause();
  if (!give_up_host_log()) return EXIT_FAILURE;
  if (argc > 1 && strcmp(argv[1], "--no-preallocation") == 0 && !forbid_preallocation()) return EXIT_FAILURE;
  if (!link_init()) return EXIT_FAILURE;
  enum { INPUT, OUTPUT, STREAMS, CHILDREN, JOBS };
  struct pollfd watched[JOBS + MAX_JOB_WATCHES] = {
      [INPUT] = {.fd = LINK_INPUT, .events = POLLIN},
      [OUTPUT] = {.events = POLLOUT},
      [STREAMS] = {.fd = streams_init(), .events = POLLIN},
      [CHILDREN] = {.fd = processes_init(), .events = POLLIN},
  };
  if (watched[STREAMS].fd < 0 || watched[CHILDREN].fd < 0) return EXIT_FAILURE;

  for (;;) {
    int wait_ms = held ? -1 : sessions_turn();
    if (!held && pump_streams()) wait_ms = 0;
    int redial_ms = held ? -1 : socket_redial_stalled();
    bool host_present = link_flush();
    watched[OUTPUT].fd = link_has_output() ? LINK_OUTPUT : -1;
    if (wait_ms == 0 && link_is_congested()) wait_ms = CONGESTED_WAIT_MS;
    if (poll(watched, JOBS + (held ? 0 : jobs_watch(watched + JOBS)), sooner(wait_ms, redial_ms)) < 0) continue;
    if (!held) jobs_note_readiness(watched + JOBS);
    if (watched[STREAMS].revents) streams_note_readiness();
    if (watched[CHILDREN].revents) processes_reap();
    if (watched[INPUT].revents && !link_receive(handle_frame)) host_present = false;
    if (!host_present) poll(NULL, 0, ABSENT_HOST_RETRY_MS);
  }
}
