#include "confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From linux/filter.h and linux/seccomp.h, which not every static toolchain has. */
enum { LOAD_WORD = 0x20, JUMP_IF_EQUAL = 0x15, RETURN = 0x06, MODE_FILTER = 2 };
enum { VERDICT_ERRNO = 0x00050000, VERDICT_ALLOW = 0x7fff0000 };
struct instruction {
  uint16_t code;
  uint8_t if_true, if_false;
  uint32_t operand;
};

bool give_up_host_log(void) {
  int nothing = open("/dev/null", O_WRONLY);
  return nothing >= 0 && dup2(nothing, STDERR_FILENO) >= 0 && close(nothing) == 0;
}

bool forbid_preallocation(void) {
  /* gVisor has one table of system calls, so the number alone names one. */
  struct instruction filter[] = {
      {LOAD_WORD, 0, 0, 0},
      {JUMP_IF_EQUAL, 0, 1, SYS_fallocate},
      {RETURN, 0, 0, VERDICT_ERRNO | EOPNOTSUPP},
      {RETURN, 0, 0, VERDICT_ALLOW},
  };
  struct { uint16_t length; struct instruction *filter; } program = {sizeof filter / sizeof *filter, filter};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, MODE_FILTER, &program, 0, 0) == 0;
}
