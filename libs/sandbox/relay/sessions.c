#include "sessions.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "jobs.h"
#include "messages.h"

#define TOKEN_BYTES 6
#define MAX_WAITING_INPUT (1024 * 1024)
/* A session without a stream waits this long for another. Ticks, since the clocks count sleep. */
#define PATIENCE_TICKS 30
#define TICK_MS 1000

enum session_flag { WITH_TERMINAL = 1, WITH_INPUT = 2, OWNS = 4, READS = 8, FOLLOWS = 16 };

/* What is handed on when another stream resumes it. */
struct attachment {
  struct job *job;
  uint64_t token;
  uint8_t flags;
  /* Offsets in the job's output. */
  uint64_t sent, received, until;
  uint64_t input_taken;
};

struct session {
  struct session *next;
  struct stream *stream;
  struct queue defaults, inbox, outbox, input;
  struct attachment attachment;
  bool closes_input, owes_taken, is_done;
  int ticks_alone;
};

static struct session *sessions;

void session_open(uint64_t id, struct reader *defaults) {
  struct session *session = allocate(1, sizeof *session);
  queue_append(&session->defaults, defaults->bytes, defaults->length);
  session->stream = stream_add(id, STREAM_SESSION, -1, -1);
  session->stream->holder = &session->stream;
  session->next = sessions;
  sessions = session;
  stream_attach(session->stream);
}

static void add_job(struct session *session, enum message_type type, const struct job *job) {
  size_t start = message_begin(&session->outbox, type);
  job_describe(job, &session->outbox);
  message_end(&session->outbox, start);
}

static void attach(struct session *session, struct attachment attachment, uint64_t offset) {
  struct job *job = attachment.job;
  attachment.sent = attachment.received = offset < job->output.end ? offset : job->output.end;
  session->attachment = attachment;
  session->owes_taken = true;
  job->has_sessions = true;
  if (attachment.flags & OWNS) job->has_owner = true;
  add_job(session, MESSAGE_COMMAND, job);
}

static struct attachment read_attachment(struct reader *request) {
  struct attachment attachment = {.token = read_number(request, TOKEN_BYTES), .until = UINT64_MAX};
  attachment.flags = read_number(request, 1);
  return attachment;
}

static void start_job(struct session *session, struct reader *request) {
  struct attachment attachment = read_attachment(request);
  int64_t timeout_ms = read_number(request, 6);
  const char *id = read_string(request);
  struct reader defaults = {session->defaults.bytes, session->defaults.length, false};
  struct command command = command_derive(&defaults, request);
  if (attachment.flags & WITH_TERMINAL) command.flags = SPAWN_TERMINAL;
  const char *step = "read the command";
  errno = EINVAL;
  if (!request->failed && !defaults.failed) attachment.job = job_start(id, &command, timeout_ms, &step);
  if (attachment.job) {
    if (!(attachment.flags & WITH_INPUT)) job_close_input(attachment.job);
    attach(session, attachment, 0);
  } else {
    message_add_failure(&session->outbox, errno, step, command.cwd);
  }
  free(command.cwd);
  command_free(&command);
}

static void attach_to_job(struct session *session, struct reader *request) {
  struct attachment attachment = read_attachment(request);
  uint64_t offset = read_number(request, 8);
  attachment.job = job_find(read_string(request));
  if (!attachment.job) return message_add_failure(&session->outbox, ESRCH, "find the command", "");
  if (!(attachment.flags & FOLLOWS)) attachment.until = attachment.job->output.end;
  attach(session, attachment, offset);
}

static void resume(struct session *session, struct reader *request) {
  uint64_t token = read_number(request, TOKEN_BYTES);
  struct session *earlier = sessions;
  while (earlier && !(earlier->attachment.job && earlier->attachment.token == token)) earlier = earlier->next;
  if (!earlier) return message_add_failure(&session->outbox, ESRCH, "find the session", "");
  attach(session, earlier->attachment, read_number(request, 8));
  earlier->attachment.job = NULL;
}

static void list_jobs(struct session *session) {
  for (size_t i = 0; i < job_count; i++)
    if (!jobs[i]->forgotten) add_job(session, MESSAGE_COMMAND, jobs[i]);
  message_add_empty(&session->outbox, MESSAGE_DONE);
}

static void pass_input(struct session *session) {
  struct attachment *attachment = &session->attachment;
  size_t taken = session->input.length ? job_write(attachment->job, session->input.bytes, session->input.length) : 0;
  queue_consume(&session->input, taken);
  attachment->input_taken += taken;
  if (taken) session->owes_taken = true;
  if (session->closes_input && session->input.length == 0) job_close_input(attachment->job);
}

static void leave(struct session *session) {
  pass_input(session);
  if (session->attachment.flags & OWNS) job_discard(session->attachment.job);
  session->attachment.job = NULL;
  message_add_empty(&session->outbox, MESSAGE_DONE);
}

static void note_received(struct attachment *attachment, uint64_t offset) {
  if (offset <= attachment->sent) attachment->received = offset;
}

static void handle_attached(struct session *session, uint8_t type, struct reader *request) {
  struct job *job = session->attachment.job;
  switch (type) {
    case MESSAGE_INPUT: queue_append(&session->input, request->bytes, request->length); break;
    case MESSAGE_CLOSE_INPUT: session->closes_input = true; break;
    case MESSAGE_RESIZE: job_resize(job, read_terminal_size(request)); break;
    case MESSAGE_SIGNAL: job_signal(job, read_number(request, 1)); break;
    case MESSAGE_RECEIVED: note_received(&session->attachment, read_number(request, 8)); break;
    case MESSAGE_LEAVE: leave(session); break;
    default: message_add_failure(&session->outbox, ENOSYS, "understand the request", "");
  }
}

static void handle(struct session *session, uint8_t type, struct reader *request) {
  if (session->attachment.job) return handle_attached(session, type, request);
  switch (type) {
    case MESSAGE_START: start_job(session, request); break;
    case MESSAGE_ATTACH: attach_to_job(session, request); break;
    case MESSAGE_RESUME: resume(session, request); break;
    case MESSAGE_LIST_COMMANDS: list_jobs(session); break;
    /* What follows a request that has failed. */
    case MESSAGE_INPUT ... MESSAGE_LEAVE: break;
    default: message_add_failure(&session->outbox, ENOSYS, "understand the request", "");
  }
}

static void read_requests(struct session *session) {
  struct queue *inbox = &session->inbox;
  stream_take_input(session->stream, inbox);
  size_t used = 0;
  while (inbox->length - used >= MESSAGE_HEAD_BYTES) {
    struct reader rest = {inbox->bytes + used, inbox->length - used, false};
    uint8_t type = read_number(&rest, 1);
    size_t length = read_number(&rest, MESSAGE_HEAD_BYTES - 1);
    if (length > MAX_REQUEST_BYTES || session->input.length > MAX_WAITING_INPUT)
      return stream_fail(session->stream, EPROTO, "read a request");
    if (rest.length < length) break;
    handle(session, type, &(struct reader){rest.bytes, length, false});
    used += MESSAGE_HEAD_BYTES + length;
  }
  queue_consume(inbox, used);
}

static void add_output(struct session *session) {
  struct attachment *attachment = &session->attachment;
  const struct job *job = attachment->job;
  if (attachment->sent < output_start(&job->output)) attachment->sent = output_start(&job->output);
  while (attachment->sent < job->output.end && attachment->sent < attachment->until) {
    if (session->outbox.length >= MAX_PIECE_BYTES) return;
    struct piece piece = output_piece(&job->output, attachment->sent, MAX_PIECE_BYTES);
    size_t start = message_begin(&session->outbox, MESSAGE_OUTPUT);
    queue_append_number(&session->outbox, piece.from_stderr, 1);
    queue_append_number(&session->outbox, attachment->sent, 8);
    queue_append(&session->outbox, piece.bytes, piece.length);
    message_end(&session->outbox, start);
    attachment->sent += piece.length;
  }
  bool has_it_all = job->ended && attachment->sent == job->output.end;
  if (has_it_all) add_job(session, MESSAGE_EXITED, job);
  session->is_done = has_it_all || attachment->sent >= attachment->until;
  if (session->is_done) message_add_empty(&session->outbox, MESSAGE_DONE);
}

static void add_news(struct session *session) {
  if (session->owes_taken) {
    size_t start = message_begin(&session->outbox, MESSAGE_TAKEN);
    queue_append_number(&session->outbox, session->attachment.input_taken, 8);
    message_end(&session->outbox, start);
    session->owes_taken = false;
  }
  if (session->attachment.flags & READS && !session->is_done) add_output(session);
}

/* Returns whether another turn would find work without waiting. */
static bool serve(struct session *session) {
  struct stream *stream = session->stream;
  struct queue *outbox = &session->outbox;
  read_requests(session);
  if (stream->closed) return false;
  if (stream->host_ended) {
    link_send(FRAME_END, stream->id, NULL, 0);
    stream->closed = true;
    return false;
  }
  if (session->attachment.job) pass_input(session);
  if (session->attachment.job && outbox->length == 0) add_news(session);
  if (outbox->length == 0 || stream->send_credit < MAX_DATA_BYTES) return false;
  if (link_is_congested()) return true;
  size_t length = outbox->length < MAX_DATA_BYTES ? outbox->length : MAX_DATA_BYTES;
  stream_send_data(stream, outbox->bytes, length);
  queue_consume(outbox, length);
  return true;
}

static bool has_stream(const struct session *session) { return session->stream && !session->stream->closed; }

static void free_session(struct session *session) {
  if (session->stream) session->stream->holder = NULL;
  struct queue *queues[] = {&session->defaults, &session->inbox, &session->outbox, &session->input};
  for (size_t i = 0; i < sizeof queues / sizeof *queues; i++) queue_free(queues[i]);
  free(session);
}

/* Returns whether any is still waiting for a stream. */
static bool drop_the_forsaken(void) {
  static int64_t next_tick_ms;
  bool is_waiting = false, is_tick = sessions && now_ms() >= next_tick_ms;
  if (is_tick) next_tick_ms = now_ms() + TICK_MS;
  for (struct session **link = &sessions, *session; (session = *link);) {
    bool is_alone = !has_stream(session);
    if (is_alone && (!session->attachment.job || (is_tick && ++session->ticks_alone > PATIENCE_TICKS))) {
      *link = session->next;
      free_session(session);
    } else {
      is_waiting |= is_alone;
      link = &session->next;
    }
  }
  return is_waiting;
}

static void tell_jobs(void) {
  for (size_t i = 0; i < job_count; i++) {
    jobs[i]->first_unread = NOTHING_UNREAD;
    jobs[i]->has_sessions = jobs[i]->has_owner = jobs[i]->has_input_waiting = false;
  }
  for (const struct session *session = sessions; session; session = session->next) {
    const struct attachment *attachment = &session->attachment;
    struct job *job = attachment->job;
    if (!job) continue;
    bool is_there = has_stream(session), owns = attachment->flags & OWNS;
    job->has_sessions = true;
    job->has_owner |= is_there && owns;
    job->has_input_waiting |= is_there && session->input.length > 0;
    bool holds_output = attachment->flags & READS && !session->is_done && (is_there || owns);
    if (holds_output && attachment->received < job->first_unread) job->first_unread = attachment->received;
  }
}

int sessions_turn(void) {
  bool has_work = false;
  for (struct session *session = sessions; session; session = session->next)
    if (has_stream(session) && serve(session)) has_work = true;
  bool is_waiting = drop_the_forsaken();
  tell_jobs();
  return sooner(jobs_turn(), has_work ? 0 : is_waiting ? TICK_MS : -1);
}
