/* The wire format, which docs/sandbox.md describes. It is stored in snapshots: only ever add to it. */
#pragma once

#define PROTOCOL_VERSION 1

#define ID_BYTES 6
#define PROGRAM_ID 1
#define LENGTH_BYTES 3
#define HEADER_BYTES (1 + ID_BYTES + LENGTH_BYTES)
#define TRAILER 0xa5

#define MAX_REQUEST_BYTES (1024 * 1024)
#define MAX_DATA_BYTES (64 * 1024)
#define WINDOW_BYTES (256 * 1024)
#define MIN_DATA_COST 512
#define MAX_STREAMS 4096

enum frame_type {
  FRAME_PADDING,
  FRAME_HELLO,
  FRAME_RUN,
  FRAME_UNSUPPORTED,
  FRAME_DIAL,
  FRAME_LISTEN,
  FRAME_BIND,
  FRAME_SPAWN,
  FRAME_ATTACH,
  FRAME_OPENED,
  FRAME_DATA,
  FRAME_CREDIT,
  FRAME_END,
  FRAME_RESET,
  FRAME_SIGNAL,
  FRAME_RESIZE,
  FRAME_EXITED,
  FRAME_SERVE,
};

enum spawn_flag { SPAWN_TERMINAL = 1, SPAWN_CREATE_CWD = 2 };
