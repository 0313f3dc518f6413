/* What passes on the stream of a service. docs/relay-services.md describes it. Only ever add to it. */
#pragma once

#include "bytes.h"

#define MESSAGE_HEAD_BYTES 4
#define MAX_PIECE_BYTES (60 * 1024)

enum service { SERVICE_COMMANDS = 1, SERVICE_FILES };

enum message_type {
  MESSAGE_FAILED = 1,
  MESSAGE_DONE,

  MESSAGE_START = 16,
  MESSAGE_ATTACH,
  MESSAGE_RESUME,
  MESSAGE_LIST_COMMANDS,
  MESSAGE_INPUT,
  MESSAGE_CLOSE_INPUT,
  MESSAGE_RESIZE,
  MESSAGE_SIGNAL,
  MESSAGE_RECEIVED,
  MESSAGE_LEAVE,
  MESSAGE_COMMAND,
  MESSAGE_OUTPUT,
  MESSAGE_TAKEN,
  MESSAGE_EXITED,

  MESSAGE_STAT = 48,
  MESSAGE_LIST_FILES,
  MESSAGE_READ,
  MESSAGE_REMOVE,
  MESSAGE_DOWNLOAD,
  MESSAGE_UPLOAD,
  MESSAGE_TOTAL,
  MESSAGE_ENTRY,
  MESSAGE_CONTENT,
  MESSAGE_COMMIT,
  MESSAGE_FINISH,
};

/* Append the payload between these two. The first returns what the second takes. */
size_t message_begin(struct queue *queue, enum message_type type);
void message_end(struct queue *queue, size_t start);

void message_add_empty(struct queue *queue, enum message_type type);
void message_add_failure(struct queue *queue, int error, const char *step, const char *subject);
