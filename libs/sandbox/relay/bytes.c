#include "bytes.h"

#include <stdlib.h>
#include <string.h>

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory) abort();
  return memory;
}

char *copy_string(const char *text) { return strcpy(allocate(strlen(text) + 1, 1), text); }

char *path_from(const char *directory, const char *path) {
  if (*path == '/' || !*directory) return copy_string(path);
  char *joined = strcpy(allocate(strlen(directory) + strlen(path) + 2, 1), directory);
  if (*path && directory[strlen(directory) - 1] != '/') strcat(joined, "/");
  return strcat(joined, path);
}

uint8_t *queue_reserve(struct queue *queue, size_t length) {
  if (!queue->bytes || queue->length + length > queue->capacity) {
    queue->capacity = 2 * (queue->length + length) + 1;
    queue->bytes = realloc(queue->bytes, queue->capacity);
    if (!queue->bytes) abort();
  }
  return queue->bytes + queue->length;
}

void queue_append(struct queue *queue, const void *bytes, size_t length) {
  if (length == 0) return;
  memcpy(queue_reserve(queue, length), bytes, length);
  queue->length += length;
}

void queue_append_number(struct queue *queue, uint64_t value, size_t width) {
  put_number(queue_reserve(queue, width), value, width);
  queue->length += width;
}

void queue_append_string(struct queue *queue, const char *text) { queue_append(queue, text, strlen(text) + 1); }

void queue_consume(struct queue *queue, size_t length) {
  if (length == 0) return;
  queue->length -= length;
  if (length > 0) memmove(queue->bytes, queue->bytes + length, queue->length);
}

void queue_free(struct queue *queue) {
  free(queue->bytes);
  *queue = (struct queue){0};
}

void put_number(uint8_t *target, uint64_t value, size_t width) {
  for (; width > 0; value >>= 8) target[--width] = value & 0xff;
}

static uint8_t *take(struct reader *reader, size_t length) {
  if (length > reader->length) {
    reader->failed = true;
    return NULL;
  }
  reader->bytes += length;
  reader->length -= length;
  return reader->bytes - length;
}

uint64_t read_number(struct reader *reader, size_t width) {
  const uint8_t *bytes = take(reader, width);
  uint64_t value = 0;
  for (size_t i = 0; bytes && i < width; i++) value = value << 8 | bytes[i];
  return value;
}

void read_bytes(struct reader *reader, void *target, size_t length) {
  const uint8_t *bytes = take(reader, length);
  if (bytes) memcpy(target, bytes, length);
}

char *read_string(struct reader *reader) {
  char *text = (char *)take(reader, strnlen((char *)reader->bytes, reader->length) + 1);
  return text ? text : "";
}
