/* A growing byte queue, and big-endian fields. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct queue {
  uint8_t *bytes;
  size_t length, capacity;
};

/* Reading past the end gives zeros and sets `failed`, so a parser checks once, when it is done. */
struct reader {
  uint8_t *bytes;
  size_t length;
  bool failed;
};

void *allocate(size_t count, size_t size);
char *copy_string(const char *text);

/* A new string: the path itself if it is absolute, and the directory if it is empty. */
char *path_from(const char *directory, const char *path);

/* Returns room for `length` more bytes, without counting them as queued. */
uint8_t *queue_reserve(struct queue *queue, size_t length);
void queue_append(struct queue *queue, const void *bytes, size_t length);
void queue_append_number(struct queue *queue, uint64_t value, size_t width);
void queue_append_string(struct queue *queue, const char *text);
void queue_consume(struct queue *queue, size_t length);
void queue_free(struct queue *queue);

void put_number(uint8_t *target, uint64_t value, size_t width);
uint64_t read_number(struct reader *reader, size_t width);
void read_bytes(struct reader *reader, void *target, size_t length);
char *read_string(struct reader *reader);
