#include "messages.h"

size_t message_begin(struct queue *queue, enum message_type type) {
  queue_append_number(queue, type, 1);
  queue_append_number(queue, 0, MESSAGE_HEAD_BYTES - 1);
  return queue->length;
}

void message_end(struct queue *queue, size_t start) {
  put_number(queue->bytes + start - (MESSAGE_HEAD_BYTES - 1), queue->length - start, MESSAGE_HEAD_BYTES - 1);
}

void message_add_empty(struct queue *queue, enum message_type type) { message_begin(queue, type); }

void message_add_failure(struct queue *queue, int error, const char *step, const char *subject) {
  size_t start = message_begin(queue, MESSAGE_FAILED);
  queue_append_number(queue, error, 1);
  queue_append_string(queue, step);
  queue_append_string(queue, subject);
  message_end(queue, start);
}
